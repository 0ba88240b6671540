#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Everything at once, against a controller whose plugins are built under ASan and UBSan.

load helper

PLUGINS=$BUILD/sanitizers/.libs

setup_file() {
	"$BATS_TEST_DIRNAME/build" sanitized
}

# Clients and nodes load the select plugin too, and cannot load this build of it. So the
# controller gets a slurm.conf of its own.
setup() {
	local options=log_path=$BATS_TEST_TMPDIR/report

	sandbox_setup
	sandbox_up --nodes 'a[01-04],b[01-02]' --cloud 256 --topology none --conf DebugFlags=NO_CONF_HASH
	sed "s|^PluginDir=|&$PLUGINS:|" "$SANDBOX/etc/slurm.conf" >"$SANDBOX/etc/sanitized.conf"
	# Slurm 22.05 reads AuthInfo without a lock, while a reconfigure frees it.
	echo interceptor_via_fun:slurm_auth_opts_to_socket >suppressions
	sandbox restart slurmctld --env "SLURM_CONF=$SANDBOX/etc/sanitized.conf" \
		--env "LD_PRELOAD=$(gcc -print-file-name=libasan.so)" --env "UBSAN_OPTIONS=$options" \
		--env "ASAN_OPTIONS=$options:detect_leaks=0:detect_odr_violation=0:suppressions=$PWD/suppressions"
}

teardown() {
	[[ -n ${BATS_TEST_COMPLETED:-}${BATS_TEST_SKIPPED:-} ]] || show_logs
}

runs_sanitized_plugins() {
	local loaded
	loaded=$(sandbox run cat "/proc/$(sandbox pid slurmctld)/maps")
	assert_contains "$loaded" sanitizers/.libs/select_cons_tres_fabric.so
	assert_contains "$loaded" sanitizers/.libs/job_submit_fabric.so
}

no_reports() {
	assert_silent find . -name 'report.*' -exec head -n 60 '{}' +
}

# survives ROUNDS
survives() {
	cp "$SANDBOX/etc/fabric.conf" "$SANDBOX/state/fabric.map" .
	run sandbox run "$BATS_TEST_DIRNAME/concurrency.py" --rounds "$1"
	no_reports
	assert_equal "$status" 0
	assert_contains "$output" " $1 reconfigures"

	# The controller comes to rest on what it was last told.
	cp fabric.conf "$SANDBOX/etc/"
	cp fabric.map "$SANDBOX/state/"
	sandbox publish a04
	jobs=$(squeue --noheader --states=all --format='%N')
	refute_line "$jobs" 'a.*b'
	cancel_all
	run_job --fabric=ib-nvlink -N4 --gpus-per-node=8 --wrap true
	assert_equal "$JOB_STATE $JOB_NODES" 'COMPLETED a[01-04]'
	runs_sanitized_plugins
	sandbox stop slurmctld
	no_reports
}

@test "the controller survives submissions, queries, reconfigures and changes of its files and Extra, all at once" {
	survives 6
}

@test "the controller survives 60 rounds of concurrent calls and changes" {
	need_long
	survives 60
}
