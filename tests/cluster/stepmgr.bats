#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# With stepmgr a job's first node makes its steps, and the controller never sees them.
# shellcheck disable=SC2016,SC2153

load helper

JOB_SHAPE=(--fabric=ib-nvlink -N2 --gpus-per-node=8)

setup_file() {
	slurm_at_least 24.05 || return 0
	sandbox_up --nodes 'a[01-03]' --conf 'NodeName=a03 Weight=9' \
		--conf SlurmctldParameters=enable_stepmgr --conf PrologFlags=Contain,DeferBatch
}

setup() {
	need_slurm 24.05
	sandbox_setup
}

@test "steps that a node manages get the job's environment, on all of its nodes or on one" {
	run_job "${JOB_SHAPE[@]}" --wrap 'echo "manager $SLURM_STEPMGR"
		srun printenv NCCL_IB_HCA; srun -N1 -w a02 printenv NCCL_IB_HCA'
	assert_equal "$JOB_STATE" COMPLETED
	assert_contains "$JOB_OUTPUT" 'manager a01'
	assert_equal "$(grep -c '^=mlx5_0:1,.*,mlx5_11:1$' <<<"$JOB_OUTPUT")" 3
}

@test "srun without a job gets it too" {
	run -0 srun "${JOB_SHAPE[@]}" printenv NCCL_IB_HCA
	assert_equal "$(grep -c '^=mlx5_0:1,.*,mlx5_11:1$' <<<"$output")" 2
}

@test "a job moves off a dead port of the node that was to manage its steps" {
	sandbox hardware a01 ports.mlx5_4.state=DOWN
	run_job "${JOB_SHAPE[@]}" --wrap 'srun uname -n >>runs'
	assert_equal "$JOB_STATE $(job_field "$JOB" restartcnt)" 'COMPLETED 1'
	assert_equal "$(sort runs | xargs)" 'a02 a03'
	assert_no_drain
}
