#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Nodes that fetch Slurm's configuration from the controller, and so have no fabric.conf.
# shellcheck disable=SC2016,SC2153

load helper

JOB_SHAPE=(--fabric=ib-nvlink -N2 --gpus-per-node=8)

setup_file() {
	echo SkipPorts=mlx5_11 >"$BATS_FILE_TMPDIR/fabric.conf"
	sandbox_up --configless --nodes 'a[01-03],b01' --conf 'NodeName=a03 Weight=9' \
		--fabric-conf "$BATS_FILE_TMPDIR/fabric.conf"
}

@test "a job's environment follows the controller's fabric.conf, which no node has" {
	on a01 test ! -e "$SANDBOX/etc/slurm.conf"
	on a01 test ! -e /run/slurm/conf/fabric.conf
	run_job "${JOB_SHAPE[@]}" --wrap 'srun printenv NCCL_IB_HCA'
	assert_equal "$JOB_STATE $JOB_NODES" 'COMPLETED a[01-02]'
	assert_equal "$(grep -c '^=mlx5_0:1,.*,mlx5_10:1$' <<<"$JOB_OUTPUT")" 2
}

@test "a configless node serves as a login node" {
	run ! on b01 sbatch --fabric=ib -w a01,b01 --wrap true
	assert_contains "$output" 'fabric: '
	run -0 on b01 sfabric explain -- "${JOB_SHAPE[@]}"
	assert_contains "$output" 'a[01-02]'
}

@test "the prolog requeues a job and publishes the fault, and the health check takes it back" {
	healthy=$(node_field a02 extra)
	sandbox hardware a02 ports.mlx5_4.state=DOWN
	run_job "${JOB_SHAPE[@]}" --wrap true
	assert_equal "$JOB_STATE $(job_field "$JOB" restartcnt) $JOB_NODES" 'COMPLETED 1 a[01,03]'
	refute_equal "$(node_field a02 extra)" "$healthy"

	sandbox hardware --reset a02
	sandbox publish a02
	run_job "${JOB_SHAPE[@]}" -w a02 --wrap true
	assert_equal "$JOB_STATE" COMPLETED
}
