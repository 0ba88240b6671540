#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# A verdict in parts, on nodes of a release that reads only whole ones.

load helper

setup_file() { :; }

@test "a large verdict stops the job on an old node, and does not drain it" {
	need_root
	local status=0
	released=$("$BATS_TEST_DIRNAME/build" released) || status=$?
	((status != 3)) || skip_unless_required SFABRIC_REQUIRE_RELEASED "needs git's history"
	assert_equal "$status" 0
	printf 'SetEnv=PAD%d=%050000d\n' 1 0 2 0 3 0 >fabric.conf
	sandbox_up --prefix "$released" --nodes 'a[01-02]' --fabric-conf fabric.conf
	sandbox run mount --bind "$STAGE" "$released"
	sandbox restart slurmctld
	wait_for_slurmds

	run_job --fabric=ib -N2 --wrap 'touch ran'
	assert_contains "$JOB_OUTPUT" 'verdict format 2 is newer'
	[[ ! -e ran ]]
	assert_no_drain
}
