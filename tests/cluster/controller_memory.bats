# SPDX-License-Identifier: GPL-2.0-or-later
# Our two plugins neither leak nor misuse memory inside slurmctld.
load helper

setup_file() { :; }
teardown() {
	[[ -n ${BATS_TEST_COMPLETED:-}${BATS_TEST_SKIPPED:-} ]] || show_logs
}

sleeper() {
	submit --output=/dev/null --time=60 "$@" --wrap 'exec sleep infinity'
}

starts() {
	local job
	job=$(sleeper "$@") && wait_for_state "$job" RUNNING
}

refusals() {
	run ! sleeper --fabric=ib -N12
	assert_contains "$output" 'do not fit'
	run ! sleeper --fabric=ib -w a01,b01
	assert_contains "$output" 'fabric: '
	run ! sleeper --fabric=nvlink --gres=gpu:3 -w p01
	assert_contains "$output" 'fabric: '
	run ! sleeper --fabric=ib,rate=800,rails=9 -N2
	assert_contains "$output" 'fabric: '
	run ! sleeper --fabric=ib -N6 : --fabric=ib -N6
	assert_contains "$output" 'components'
}

placements() {
	run -0 sleeper --fabric=ib-nvlink,reshape -N1 --gpus-per-node=a100-pcie:4
	assert_contains "$output" 'reshaped'
	wait_for_state "${lines[-1]}" RUNNING
	starts --fabric=ib-nvlink -N2 --gpus-per-node=8 : --fabric=ib -N1
	starts --fabric=roce-nvlink,segment=2 -N4 --gpus=12
	starts --fabric=auto -N2-3 --gpus-per-node=2
	starts --fabric=nvlink --gres=gpu:2 --array=1
	starts -N2
	cancel_all
}

backfill_and_explain() {
	local first waiting
	first=$(sleeper --fabric=ib-nvlink -N6 -w 'a[01-06]' --gpus-per-node=8)
	wait_for_state "$first" RUNNING
	waiting=$(sleeper --fabric=ib,wait=5 -N7 --gpus-per-node=8)
	starts --fabric=ib -w a07,a08 --gpus-per-node=8 --time=1
	assert_contains "$(<"$SANDBOX/log/slurmctld.log")" 'backfill: _start_job'
	sbatch --test-only --fabric=ib,within=unit -N4 --exclusive --wrap true
	run ! scontrol update JobId="$waiting" NumNodes=12
	assert_contains "$(sfabric explain "$waiting")" PENDING
	assert_contains "$(sfabric explain "$first")" RUNNING
	run -1 sfabric explain -- --fabric=ib -N12
	cancel_all
}

preemption() {
	local victim
	victim=$(sleeper --fabric=nvlink --gres=gpu:2 -w p01)
	wait_for_state "$victim" RUNNING
	starts --partition=urgent --fabric=ib -w p01,p02 --gres=gpu:4
	job_is "$victim" PREEMPTED
	cancel_all
}

changes() {
	local job map=$SANDBOX/state/fabric.map
	sandbox hardware a01 ports.mlx5_3.state=DOWN
	sandbox publish a01
	job=$(sleeper --fabric=ib -N8)
	wait_until job_field_matches "$job" system_comment 'a01'
	scontrol update NodeName=b01 Extra='{"sfabric":"1+g99999+p@@@"}'
	truncate --size=200 "$map"
	starts --fabric=ib -w b02,b03
	sfabric scan --save --force "$SANDBOX"/dumps/*.txt || (($? == 1))
	printf 'SteerOtherJobs=yes\nDefaultRequest=auto\n' >>"$SANDBOX/etc/fabric.conf"
	scontrol reconfigure
	sandbox hardware --reset a01
	sandbox publish a01,b01
	wait_for_state "$job" RUNNING
	starts -N2 --gpus-per-node=2
	starts --fabric=none -N1 --gres=gpu:1
	cancel_all
}

@test "valgrind finds no error or leak with our plugins on the stack" {
	need_long
	# shellcheck disable=SC2034
	PATIENCE=180
	sandbox_up --conf PreemptType=preempt/partition_prio --conf PreemptMode=CANCEL \
		--conf 'PartitionName=urgent Nodes=ALL PriorityTier=2 MaxTime=INFINITE'
	# From 23.11, reconfiguring executes slurmctld anew. Slurm points past the header of each block,
	# so all that is still in use counts as "possibly lost".
	sandbox restart slurmctld --under "valgrind --leak-check=full --show-leak-kinds=definite,indirect \
		--keep-debuginfo=yes --num-callers=40 --fullpath-after= --trace-children=yes \
		--log-file=$PWD/valgrind.%p"
	refusals
	placements
	backfill_and_explain
	preemption
	changes
	sandbox stop slurmctld

	assert_contains "$(cat valgrind.*)" 'ERROR SUMMARY'
	# Slurm has reports of its own. Each is a paragraph.
	sed 's/^==[0-9]*== *//' valgrind.* >reports
	assert_silent awk -v RS= '/\/plugin\/(core|slurm|select|job_submit)\/|_fabric\.so/' reports
}

@test "the controller's heap is flat over 50,000 submissions" {
	need_long
	sandbox down
	"$TOP/tests/bench/soak"
}
