#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# fabric.conf, the map and Extra: nothing waits for a file system, and no policy is lost.
# shellcheck disable=SC2030,SC2031 # setup() runs in the same shell as each test

load helper
load placement
load ../cli/doctor

setup_file() {
	sandbox_up --nodes 'a[01-02],b[01-02]' --topology none --conf SlurmctldDebug=debug \
		--conf 'PartitionName=plain Nodes=ALL'
	cp "$SANDBOX/state/fabric.map" "$BATS_FILE_TMPDIR/"
}

setup() {
	sandbox_setup
	CONF=$SANDBOX/etc/fabric.conf
	SAVED=$SANDBOX/state/fabric.conf.saved
	MAP=$SANDBOX/state/fabric.map
	LOG=$SANDBOX/log/slurmctld.log
	site '# no settings'
	wait_until cmp "$CONF" "$SAVED"
	forget_log
}

teardown() {
	rm -f "$BATS_TEST_TMPDIR"/{hang,fail}-*
	cp "$BATS_FILE_TMPDIR/fabric.map" "$MAP"
	sandbox_teardown
}

forget_log() {
	LOG_START=$(($(wc -l <"$LOG") + 1))
}

# logged EXTENDED-REGEX: since forget_log.
logged() {
	tail -n "+$LOG_START" "$LOG" | grep -E "$1"
}

restart() {
	sandbox restart slurmctld "$@" && wait_for_slurmds
}

restart_with_faults() {
	restart --env "LD_PRELOAD=$BUILD/dev/tests/sim/.libs/file_faults.so" --env "SF_FILE_FAULTS=$PWD"
}

# One node of each fabric is free, so a job of two waits for as long as the default binds it.
queue_by_default() {
	site DefaultRequest=ib
	wait_until cmp "$CONF" "$SAVED"
	start --fabric=none -w a01,b01 --exclusive
	job=$(hold -N2 --exclusive)
	waits_with "$job" 'the most free is 1'
}

# A later job starts only in a pass of the scheduler that has tried the first one too.
default_still_binds() {
	refused 'this request is the default in partition gpu' -N3
	scontrol hold "$job"
	scontrol update JobId="$job" TimeLimit=10
	scontrol release "$job"
	end "$(start --fabric=none -N1 --time=1)"
	waits_with "$job" 'the most free is 1'
}

never_had_a_good_file() {
	sandbox stop slurmctld
	rm -f "$SAVED"
	printf '%s\n' "$@" >"$CONF"
	restart
}

@test "a fabric.conf that is absent or empty leaves the default in force, over a restart too" {
	queue_by_default
	rm "$CONF"
	wait_until logged 'fabric.conf: cannot read: No such file.*the last good one stays in use'
	default_still_binds
	: >"$CONF"
	wait_until logged 'fabric.conf is empty; the last good one stays in use'
	default_still_binds
	rm "$CONF"
	restart
	logged "fabric: read $SAVED: Mode=enforce"
	default_still_binds
	doctor_finds fabric-conf-saved
	assert_equal "$(jq -c '.controllers[] | [.fabric_conf, .origin]' doctor.json)" "[\"$CONF\",\"saved\"]"
}

@test "a typo changes neither the default nor the mode across a reconfigure or a restart" {
	queue_by_default
	site DefaultRequest=ib MaxWiat=2h
	scontrol reconfigure
	wait_until scontrol ping
	default_still_binds
	cancel_all
	site Mode=report
	wait_until cmp "$CONF" "$SAVED"
	site Mode=report MaxWiat=2h
	restart
	run -0 sbatch --test-only --fabric=ib -N4 --wrap true
	doctor_finds fabric-conf fabric-conf-saved
}

@test "a site drops its settings with a comment, and may then remove the file" {
	queue_by_default
	site '# nothing'
	runs_on "$job" 'a02,b02'
	wait_until cmp "$CONF" "$SAVED"
	rm "$CONF"
	restart
	logged 'fabric.conf is absent or empty; the defaults are in use'
	run -0 sbatch --test-only -N4 --wrap true
	refused 'Try -N 2' --fabric=ib -N4
	logged 'fabric: refused a job of uid [0-9]+: 4 nodes do not fit'
	wait_until doctor_finds
}

@test "with a bad file and never a good one, a job without a request is told, and runs" {
	never_had_a_good_file DefaultReqest=ib
	refused 'fabric.conf:1: unknown key' --fabric=ib -N2
	run -0 srun -N4 true
	assert_contains "$output" 'any default request in that file is not applied'
	doctor_finds fabric-conf fabric-conf-unloaded
}

@test "with a bad file that names a default and never a good one, a job without a request waits" {
	never_had_a_good_file DefaultRequest=ib MaxWiat=2h
	start --fabric=none -w a01,b01 --exclusive
	run -0 submit --output=/dev/null -N2 --exclusive --wrap 'sleep infinity'
	assert_contains "$output" "will wait until the site's default request is known"
	job=${lines[-1]}
	waits_with "$job" 'fabric.conf:2: unknown key'
	site DefaultRequest=ib
	waits_with "$job" 'the most free is 1'
}

@test "a hung file system stops no query, job, reconfigure or shutdown" {
	for file in fabric.map fabric.conf; do
		restart_with_faults
		touch "hang-$file"
		wait_until test -e "hit-$file"
		timeout "$PATIENCE" sinfo
		timeout "$PATIENCE" sbatch --test-only --fabric=ib -N2 --wrap true
		end "$(start --fabric=ib -N2)"
		timeout "$PATIENCE" scontrol reconfigure
		wait_until sinfo
		timeout "$PATIENCE" "$TOP/tools/sandbox" stop slurmctld
		rm "hang-$file"
	done
	restart
	assert_equal "$(logged 'Terminate signal' | wc -l)" 3
}

@test "no job is judged before the first reading" {
	site DefaultRequest=ib
	start --fabric=none -w a01,b01 --exclusive
	touch hang-fabric.conf
	restart_with_faults
	run -0 submit --output=/dev/null -N2 --exclusive --wrap 'sleep infinity'
	job=${lines[-1]}
	asked=$(hold --fabric=ib -N2 --exclusive)
	waits_with "$job" 'has not yet been able to read fabric.conf'
	job_is "$asked" PENDING
	rm hang-fabric.conf
	waits_with "$job" 'the most free is 1'
}

@test "a reading that failed is tried again, though the file does not change" {
	touch fail-fabric.map
	restart_with_faults
	logged 'fabric.map: cannot read: Too many open files; jobs that need the map will wait'
	job=$(hold --fabric=ib -N2)
	waits_with "$job" 'is not in the fabric map'
	rm fail-fabric.map
	runs_on "$job" '[ab]\[01-02\]'
}

@test "a change that inotify does not see is found too" {
	echo MaxWait=1h >elsewhere.conf
	ln -sf "$PWD/elsewhere.conf" "$CONF"
	wait_until cmp elsewhere.conf "$SAVED"
	echo Mode=report >elsewhere.conf
	wait_until logged 'fabric.conf: Mode=report'
}

@test "the same files, or the site's own part of Extra, rebuild nothing; a fault rebuilds once" {
	test_job() { sbatch --test-only --fabric=ib -N1 --wrap true; }
	test_job
	forget_log
	cp "$CONF" same.conf
	cp same.conf "$CONF"
	jq '.scanned = (.scanned | if type == "number" then . - 1 else "2001-09-09T01:46:40Z" end)' "$MAP" >same.map
	cp same.map "$MAP"
	wait_until logged 'fabric.map: 4 nodes, unchanged'
	extra=$(node_field a01 extra)
	scontrol update NodeName=a01 "Extra={\"temperature\":40,${extra#\{}"
	test_job
	run -1 logged rebuilt
	break_port a01 mlx5_3
	test_job
	run logged rebuilt
	heal a01
	assert_equal "${#lines[@]}" 1
}

@test "a place that was wiped from Extra comes back" {
	place_is() { assert_equal "$(node_field b01 extra | jq -r .sfabric_place)" "$1"; }
	place=$(node_field b01 extra | jq -er .sfabric_place)
	scontrol update NodeName=b01 "Extra=$(node_field b01 extra | jq -c 'del(.sfabric_place)')"
	wait_until place_is "$place"
}

@test "what scan --save has saved is in use when it returns" {
	restart_with_faults
	touch hang-fabric.conf
	wait_until test -e hit-fabric.conf
	sfabric scan --save --force --nodes 'a[01-02]' "$SANDBOX"/dumps/*.txt >scan.out 2>&1 &
	wait_until sh -c "! grep b01 '$MAP'"
	run -0 sfabric explain -- --fabric=ib -w b01,b02
	assert_contains "$output" 'room by our count'
	kill -0 $!
	rm hang-fabric.conf
	wait $!
	run -1 grep 'does not yet' scan.out
	assert_equal "$(node_field b01 extra | jq -r .sfabric_place)" null
}

@test "doctor says when the controller has not loaded the file that is there" {
	restart_with_faults
	touch hang-fabric.conf
	wait_until test -e hit-fabric.conf
	echo MaxWait=2h >"$CONF"
	wait_until doctor_finds fabric-conf-differs
	rm hang-fabric.conf
	doctor_finds
	assert_equal "$(jq -r '.controllers[].origin' doctor.json)" file
}

@test "PrologFlags=RunInJob is refused, for a default request too, and queued jobs wait" {
	need_slurm 24.05
	site 'PartitionName=gpu DefaultRequest=ib'
	job=$(hold --hold --fabric=ib -N2)
	sandbox conf PrologFlags=RunInJob,DeferBatch
	restart
	logged 'error: fabric: slurm.conf has PrologFlags=RunInJob'
	refused 'PrologFlags=RunInJob' --fabric=ib -N2
	refused "has the site's default request; --fabric=none opts out" -N2
	run -0 sbatch --test-only --fabric=none --wrap true
	run -0 sbatch --test-only -p plain --wrap true
	scontrol release "$job"
	waits_with "$job" 'PrologFlags=RunInJob'
	wait_until doctor_finds prolog-flags
	sandbox conf PrologFlags=Alloc,DeferBatch
	doctor_finds prolog-flags
	restart
	runs_on "$job" '[ab]\[01-02\]'
}

@test "without the select plugin, a default is not dropped in silence, and Mode=report still holds" {
	site 'PartitionName=gpu DefaultRequest=ib'
	sandbox conf SelectType=select/cons_tres
	restart
	run sbatch --test-only --wrap true
	by_default=$output
	run sbatch --test-only -p plain --wrap true
	plain=$output
	echo Mode=report >"$CONF"
	wait_until sbatch --test-only --fabric=ib --wrap true
	sandbox conf SelectType=select/cons_tres_fabric
	restart
	assert_contains "$by_default" "the site's default request cannot be promised"
	assert_contains "$by_default" ' to start at '
	assert_contains "$plain" ' to start at '
	refute_contains "$plain" fabric:
}
