#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Nodes that power down with a fault.

load helper

setup_file() {
	sandbox_up --nodes 'a[01-03]' --conf SuspendProgram=/bin/true --conf ResumeProgram=/bin/true \
		--conf SuspendTime=86400 --conf SuspendTimeout=1 --conf ResumeTimeout=600 \
		--conf SlurmctldParameters=power_save_interval=1
}

node_is() {
	assert_matches "$(node_field "$1" statelong)" "$2"
}

@test "a node that powered down while degraded is booted for the job that needs it" {
	sandbox hardware a03 ports.mlx5_3.state=DOWN
	sandbox publish a03
	assert_contains "$(sfabric show)" 'fault: a03'
	scontrol update NodeName=a03 State=POWER_DOWN
	sandbox stop slurmd a03
	wait_until node_is a03 '^idle~$'
	refute_contains "$(sfabric show)" 'fault: a03'

	job=$(submit --fabric=ib-nvlink -N3 --gpus-per-node=8 --wrap 'srun printenv SLURM_FABRIC_RAILS')
	wait_for_state "$job" CONFIGURING
	sandbox hardware --reset a03
	# With -b, slurmd says that its node has booted.
	sandbox start slurmd a03 --under "sh -c 'exec \"\$@\" -b' sh"
	wait_for_state "$job" COMPLETED
	assert_equal "$(grep -cx 8 "slurm-$job.out") $(job_field "$job" restartcnt)" '3 0'
}
