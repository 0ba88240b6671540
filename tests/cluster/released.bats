#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Upgrading a live cluster from the last release, which tests/cluster/build names.
#
# Each test starts on that release. upgrade_controller and upgrade_nodes put this build in its place
# on those hosts, as a package would. When you change anything that is stored or crosses hosts, add
# the old form here: a request to QUEUE, a setting to released.conf, or a test.
# shellcheck disable=SC2016

load helper
load placement

SHAPE=(--fabric=ib-nvlink -N2 --gpus-per-node=8)
RAILS='=mlx5_0:1,mlx5_3:1,mlx5_4:1,mlx5_5:1,mlx5_6:1,mlx5_9:1,mlx5_10:1,mlx5_11:1'
# Each task says where it runs, with the rails and the site's own variable.
REPORT='srun sh -c "echo \$SLURMD_NODENAME \$NCCL_IB_HCA \$NCCL_IB_TC"'

# The jobs that wait across the upgrade: the only nodes that will do, then the options of sbatch.
# Stock Slurm would start each at once, on a03 and both nodes of the other fabric.
QUEUE=(
	'a[01-03] --fabric=ib-nvlink -N3 --gpus-per-node=8'
	'a[01-03] --fabric=ib,within=unit,rails=8,rate=400,gdr,wait=1 -N3'
	'a[01-03] --fabric=rdma-nvlink,full,gen=4,segment=3 -N3 --gpus-per-node=8'
	'a[01-03] --partition=promised -N3 --gpus-per-node=8'
)

setup_file() {
	local status=0

	export RELEASED
	RELEASED=$("$BATS_TEST_DIRNAME/build" released) || status=$?
	[[ $status == 0 || ($status == 3 && ${SFABRIC_REQUIRE_RELEASED:-} != 1) ]]
}

setup() {
	[[ -n $RELEASED ]] || skip "needs git's history"
	need_root
	sandbox_setup
	sandbox_up --prefix "$RELEASED" --nodes 'a[01-03],b[01-02]' \
		--fabric-conf "$BATS_TEST_DIRNAME/released.conf" --conf 'PartitionName=promised Nodes=ALL'
}

teardown() {
	[[ -n ${BATS_TEST_SKIPPED:-} ]] || sandbox_teardown
}

upgrade_controller() {
	sandbox run mount --bind "$STAGE" "$RELEASED"
	sandbox restart slurmctld
	wait_for_slurmds
	sandbox run cmp "$SANDBOX/bin/sfabric" "$STAGE/bin/sfabric"
}

# upgrade_nodes NODE...
upgrade_nodes() {
	local node

	for node; do
		on "$node" mount --bind "$STAGE" "$RELEASED"
		sandbox restart slurmd "$node"
	done
}

# runs_the_release NODE...
runs_the_release() {
	local node

	for node; do
		on "$node" cat "$RELEASED/bin/sfabric" | cmp - "$RELEASED/bin/sfabric"
	done
}

# kept_promise JOB HOSTLIST: the job ends well, and each of these nodes, and no other, had its rails.
kept_promise() {
	wait_for_end "$1"
	job_is "$1" COMPLETED
	assert_equal "$(grep -v '^fabric: ' "slurm-$1.out" | sort)" \
		"$(scontrol show hostnames "$2" | sed "s/\$/ $RAILS 41/")"
}

# Sets RUNNING, a job on a01 and a02 that makes its step after finish_jobs, and QUEUED.
start_jobs() {
	local row words

	RUNNING=$(submit "${SHAPE[@]}" -w 'a[01-02]' --exclusive --no-requeue \
		--wrap "touch started; until [ -e go ]; do sleep 0.1; done; $REPORT")
	wait_until test -e started
	QUEUED=()
	for row in "${QUEUE[@]}"; do
		read -ra words <<<"$row"
		QUEUED+=("$(submit "${words[@]:1}" --wrap "$REPORT")")
	done
	ARRAY=$(submit --fabric=ib -N3 --array=1-2 --output='slurm-%A_%a.out' --wrap "$REPORT")
	HETEROGENEOUS=$(submit --fabric=ib -N2 : --fabric=ib -N1 --wrap "${REPORT/srun/srun --het-group=0,1}")
}

finish_jobs() {
	local at

	# It comes last in the queue, so the scheduler has looked at the others when it runs.
	run_job -w b01 --time=1 --wrap true
	assert_equal "$(squeue --noheader --states=running --format=%i)" "$RUNNING"
	touch go
	kept_promise "$RUNNING" 'a[01-02]'
	for at in "${!QUEUE[@]}"; do
		kept_promise "${QUEUED[at]}" "${QUEUE[at]%% *}"
	done
	kept_promise "${ARRAY}_1" 'a[01-03]'
	kept_promise "${ARRAY}_2" 'a[01-03]'
	kept_promise "$HETEROGENEOUS" 'a[01-03]'
	assert_no_drain
}

@test "running and queued jobs keep their promises across an upgrade of every host" {
	start_jobs
	upgrade_controller
	upgrade_nodes a01 a02 a03 b01 b02
	assert_contains "$(sfabric explain "${QUEUED[0]}")" ib-nvlink
	finish_jobs
	run -0 sfabric doctor
}

@test "jobs keep their promises across an upgrade of only the controller and one node" {
	start_jobs
	upgrade_controller
	upgrade_nodes a02
	runs_the_release a01 a03
	finish_jobs
}

@test "the new controller and command read the stored map, summaries and fabric.conf" {
	break_port a02 mlx5_4
	cp "$SANDBOX/state/fabric.map" .
	upgrade_controller
	cmp fabric.map "$SANDBOX/state/fabric.map"

	refused 'fabric: ' --fabric=ib -w a01,b01
	refused 'this request is the default in partition promised' --partition=promised -N4
	waits_with "$(hold --fabric=ib-nvlink -N3 --gpus-per-node=8)" 'a02 is degraded'
	kept_promise "$(submit "${SHAPE[@]}" -w a01 --wrap "$REPORT")" a01,a03
	run -0 sfabric show
	assert_matches "$output" 'a02.*mlx5_4'
	# A scan compares what it finds with the stored map.
	run -0 sfabric scan --save "$SANDBOX"/dumps/*.txt
}

@test "under the new controller, old nodes check a launch, requeue the job and report their recovery" {
	upgrade_controller
	runs_the_release a01 a02 a03
	sandbox hardware a02 ports.mlx5_4.state=DOWN
	job=$(submit "${SHAPE[@]}" -w a02 -x a03 --wrap "$REPORT")
	wait_until job_field_matches "$job" restartcnt 1
	waits_with "$job" 'a02 is degraded'
	heal a02
	kept_promise "$job" 'a[01-02]'
	assert_contains "$(<"slurm-$job.out")" 'requeued after error: a02: mlx5_4:1 is down'
}

@test "a job that the release requeued starts after the upgrade, and is told why it was late" {
	sandbox hardware a02 ports.mlx5_4.state=DOWN
	job=$(submit "${SHAPE[@]}" -w a02 -x a03 --wrap "$REPORT")
	waits_with "$job" 'a02 is degraded'
	upgrade_controller
	upgrade_nodes a01 a02
	heal a02
	kept_promise "$job" 'a[01-02]'
	assert_contains "$(<"slurm-$job.out")" 'requeued after error: a02: mlx5_4:1 is down'
}

@test "an old login node submits to the new controller, and asks it" {
	upgrade_controller
	runs_the_release b02
	kept_promise "$(on b02 sbatch --parsable "${SHAPE[@]}" -w a01,a03 --wrap "$REPORT")" a01,a03
	run ! on b02 sbatch --fabric=ib -w a01,b01 --wrap true
	assert_contains "$output" 'fabric: '
	run -0 on b02 sfabric explain -- --fabric=ib -N3
	assert_contains "$output" 'a[01-03]'
	run -0 on b02 sfabric show
	assert_contains "$output" 'a[01-03]'
}
