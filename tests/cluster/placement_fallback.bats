# SPDX-License-Identifier: GPL-2.0-or-later
# Where cons_tres knows more than the core, a job still starts as soon as stock would start it.

load helper
load placement

setup_file() {
	python3 "$TOP/tests/sim/fabric.py" --hosts 36 --unit 2 --pod 18 >"$BATS_FILE_TMPDIR/dump"
	sandbox_up --dump "$BATS_FILE_TMPDIR/dump" --topology none \
		--conf SelectTypeParameters=CR_Core_Memory --conf DefMemPerCPU=2000
}

BOUND=(-N2 --gpus-per-node=8 --gres-flags=enforce-binding --time=5)

# take_socket HOSTLIST: a long job on all the cores of one socket, with no GPU.
take_socket() {
	start -w "$1" --ntasks-per-node=4 --distribution=block:block --mem=100 --time=600
}

# From now on only backfill starts jobs, and only short ones.
block_queue() {
	wait_until job_field_matches "$(hold -N36 --exclusive --time=10)" reason Resources
}

@test "backfill starts a job on idle nodes when the busy ones lack the cores next to its GPUs" {
	take_socket 'gpu[0001-0002]'
	block_queue
	runs_on "$(hold --fabric=ib-nvlink "${BOUND[@]}")" 'gpu\[0003-0004\]'
}

@test "backfill starts a job on idle nodes when the busy ones lack its memory" {
	start -w 'gpu[0001-0002]' --mem=56000 --time=600
	block_queue
	runs_on "$(hold --fabric=ib-nvlink -N2 --gpus-per-node=4 --cpus-per-gpu=1 --mem-per-cpu=3000 --time=5)" \
		'gpu\[0003-0004\]'
}

@test "within=unit finds the one idle unit among 18" {
	take_socket 'gpu[0001-0034]'
	runs_on "$(hold --fabric=ib-nvlink,within=unit "${BOUND[@]}")" 'gpu\[0035-0036\]'
}

@test "within=unit finds the one unit among 18 that will do, when none is idle" {
	take_socket 'gpu[0001-0033],gpu0036'
	start -w 'gpu[0034-0035]' --mem=100 --time=600
	job=$(hold --fabric=ib-nvlink,within=unit "${BOUND[@]}")
	waits_with "$job" 'Slurm cannot fit'
	cancel_all
	take_socket 'gpu[0001-0034]'
	start -w 'gpu[0035-0036]' --mem=100 --time=600
	runs_on "$(hold --fabric=ib-nvlink,within=unit "${BOUND[@]}")" 'gpu\[0035-0036\]'
}

@test "explain says that a job is free to start only if Slurm would start it" {
	take_socket 'gpu[0001-0036]'
	run -0 sfabric explain -- --fabric=ib-nvlink "${BOUND[@]}"
	assert_contains "$output" 'Slurm plans to start it at'
	refute_contains "$output" 'free now'
	run -0 sfabric explain -- --fabric=ib-nvlink -N2 --gpus-per-node=8
	assert_contains "$output" 'free now: gpu[0001-0002]'
	run -0 sfabric explain -- --fabric=ib-nvlink -N2 --gpus-per-node=8 --hold
	refute_contains "$output" 'free now'
	job=$(hold --fabric=ib-nvlink "${BOUND[@]}")
	run -0 sfabric explain "$job"
	refute_contains "$output" 'free now'
	run -0 sfabric explain -- --fabric=ib-nvlink -N2 --gpus-per-node=8
	assert_contains "$output" 'it may wait all the same, for jobs ahead of it'
	refute_contains "$output" 'free now'
}

@test "options that cons_tres does not hold a job to do not keep it waiting" {
	runs_on "$(hold --fabric=ib-nvlink -N2 -n6 --gpus-per-node=4 --ntasks-per-socket=1 --overcommit)" \
		'gpu\[0001-0002\]'
}

@test "a FLEX reservation's own nodes are used first" {
	scontrol create reservation Reservation=flex 'Nodes=gpu[0004-0005]' "Users=$(id -un)" Flags=FLEX \
		StartTime=now Duration=60
	job=$(hold --reservation=flex --fabric=ib-nvlink -N2 --gpus-per-node=8)
	runs_on "$job" 'gpu\[0004-0005\]'
	end "$job"
	runs_on "$(hold --reservation=flex --fabric=auto --gpus-per-node=8)" 'gpu000[45]'
	cancel_all
	scontrol delete ReservationName=flex
}

@test "a retry keeps away from the unit where the launch failed, unless no other is free" {
	start -w gpu0001 --gres=gpu:1 --time=600
	start -w gpu0002 --gres=gpu:1 --time=600
	sandbox hardware gpu0001 nvml_hang=true
	site ProbeTimeout=1
	# Best fit would take gpu0002 next, the other node that is in use.
	run_job --fabric=nvlink --gres=gpu:2 --wrap true
	assert_matches "$JOB_STATE $JOB_NODES $(job_field "$JOB" restartcnt)" '^COMPLETED gpu00(0[3-9]|[1-3].) 1$'
	heal gpu0001
	sandbox hardware gpu0001 nvml_hang=true
	run_job --fabric=nvlink --gres=gpu:2 --exclude='gpu[0003-0036]' --wrap true
	assert_equal "$JOB_STATE $JOB_NODES $(job_field "$JOB" restartcnt)" 'COMPLETED gpu0002 1'
	heal gpu0001
	site ''
}

@test "a GPU that shards have a part of is not counted as free" {
	sandbox_up --nodes 'a[01-04]' --conf GresTypes=gpu,shard
	sandbox stop slurmctld
	sandbox stop slurmd
	sed -i 's/Gres=gpu:h100:8/&,shard:32/' "$SANDBOX/etc/slurm.conf"
	echo 'NodeName=a[01-04] Name=shard Count=32' >>"$SANDBOX/etc/gres.conf"
	sandbox start slurmctld
	sandbox start slurmd
	start -w 'a[01-02]' --gres=shard:1 --time=600
	run -0 sfabric explain -- --fabric=ib-nvlink -N2 --gpus-per-node=8
	assert_contains "$output" 'GPUs, CPUs and memory: a[03-04]'
	assert_contains "$output" 'free now: a[03-04]'
}
