#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# What a launch believes and whose rights it uses, with the controller's plugins and without.
# shellcheck disable=SC2016,SC2154

load helper

# What a user might pass off as the controller's word.
FORGED='{"format":1,"request":"ib","drain_on_fault":true,"on_fault":"warn","nodes":2,"fabric":"forged",'
FORGED+='"groups":[{"nodes":"a[01-02]","ports":"absent:1"}]}'

setup_file() {
	local options=()

	if ((EUID == 0)) && [[ -w /sys/fs/cgroup/devices/cgroup.procs ]]; then
		options=(--cgroup)
	fi
	sandbox_up --nodes 'a[01-02]' "${options[@]}"
}

forge() {
	SLURM_SPANK_FABRIC_VERDICT=$FORGED SLURM_SPANK_SPANK_FABRIC_VERDICT=$FORGED \
		SLURM_SPANK_FABRIC_REPORT_ONLY=1 SLURM_SPANK_SPANK_FABRIC_REPORT_ONLY=1 "$@"
}

assert_forgery_ignored() {
	run -0 forge srun -N2 sh -c 'echo "[$SLURM_FABRIC_NAME]"; ls /run/slurm-fabric/jobs 2>/dev/null; true'
	assert_equal "$(xargs <<<"$output")" '[] []'
	run -0 forge srun -N2 --fabric=ib printenv SLURM_FABRIC_RAILS
	assert_equal "$(grep -cx 8 <<<"$output")" 2
	refute_contains "$output" forged
	assert_no_drain
}

@test "a user's own verdict counts for nothing" {
	assert_forgery_ignored
}

@test "a user can neither publish facts nor touch a job's record" {
	need_other_user
	before=$(node_field a01 extra)
	sandbox hardware a01 ports.mlx5_4.state=DOWN
	run -2 sandbox run --node a01 --user nobody sfabric check --publish
	sandbox hardware --reset a01
	assert_equal "$(node_field a01 extra)" "$before"

	run -0 as_user nobody srun --fabric=ib -N2 sh -c 'cd /run/slurm-fabric && test -s jobs/$SLURM_JOB_ID.json &&
		find . -writable && ls -l /proc/self/fd /proc/self/map_files/'
	refute_contains "$output" ./
	refute_contains "$output" .said
}

@test "files that the job names are read with the user's rights, and cannot hold up a task" {
	need_other_user
	echo NCCL_DEBUG=secret >private.conf
	chmod 600 private.conf
	mkfifo -m 666 pipe.conf
	NCCL_CONF_FILE=$PWD/private.conf run -0 srun --fabric=ib -N2 true
	assert_contains "$output" NCCL_DEBUG=secret
	NCCL_CONF_FILE=$PWD/private.conf run -0 as_user nobody srun --fabric=ib -N2 true
	refute_contains "$output" secret
	NCCL_CONF_FILE=$PWD/pipe.conf run -0 as_user nobody srun --fabric=ib -N2 true
}

@test "why a job ended is written to its output with its owner's rights" {
	need_other_user
	echo precious >root.txt
	ln -s root.txt link.txt
	for file in link.txt own.txt; do
		sandbox hardware a02 ports.mlx5_4.state=DOWN
		wait_for_end "$(as_user nobody sbatch --parsable --fabric=ib -N2 --no-requeue -o $file --wrap true)"
		sandbox hardware --reset a02
		sandbox publish
	done
	assert_equal "$(cat root.txt)" precious
	assert_equal "$(stat -c %U own.txt) $(grep -c port-down own.txt)" 'nobody 1'
}

@test "a state directory that others can write to is not believed" {
	run -0 srun --fabric=ib -N2 true
	on a02 chmod 777 /run/slurm-fabric/jobs
	run ! srun --fabric=ib -N2 touch ran
	on a02 chmod 755 /run/slurm-fabric/jobs
	sandbox publish a02
	assert_matches "$output" 'a02: the job cannot be checked'
	[[ ! -e ran ]]
}

@test "a low hard memlock limit stops the step, and points at slurmd's unit" {
	need_other_user
	cp "$SANDBOX/etc/fabric.conf" saved.conf
	echo AllowFindings=memlock-limited >"$SANDBOX/etc/fabric.conf"
	sandbox restart slurmctld
	(ulimit -l 64 && sandbox restart slurmd a02)
	run ! as_user nobody srun --fabric=ib -N2 sleep "$PATIENCE"
	cp saved.conf "$SANDBOX/etc/fabric.conf"
	sandbox restart slurmd a02
	assert_matches "$output" "error: a02: the hard memlock limit is 64 KiB.*slurmd's systemd unit"
}

@test "device cgroups that hide a task's peers are reported once" {
	need_cgroup
	run -0 srun --fabric=ib-nvlink -N2 --ntasks-per-node=4 --gpus-per-task=1 printenv SLURM_FABRIC_RAILS
	assert_equal "$(grep -c gpus-hidden <<<"$output") $(grep -cx 8 <<<"$output")" '1 8'
	run -0 srun --fabric=ib-nvlink -N2 --ntasks-per-node=4 --gpus-per-node=4 true
	refute_contains "$output" gpus-hidden
}

@test "where the controller's word cannot reach the nodes, a job with a request fails closed" {
	sandbox_up --nodes 'a[01-02]' --conf PrologFlags=
	run ! forge srun --fabric=ib -N2 touch ran
	assert_contains "$output" 'lacks PrologFlags=Alloc'
	[[ ! -e ran ]]
	run -0 srun -N2 true
}

@test "without the controller's plugins a job is set up and checked, and told what it lacks" {
	sandbox_up --nodes 'a[01-02],e01' --conf SelectType=select/cons_tres --conf JobSubmitPlugins=
	run_job --fabric=ib -w 'a[01-02]' --export=NONE --wrap 'srun /usr/bin/printenv NCCL_IB_HCA'
	assert_equal "$(grep -c no-controller <<<"$JOB_OUTPUT") $(grep -c '^=mlx5_0:1,mlx5_3:1' <<<"$JOB_OUTPUT")" '1 2'
	run_job --fabric=ib -w a01,e01 --wrap 'touch ran'
	assert_contains "$JOB_OUTPUT" 'e01: has 0 healthy InfiniBand rails'
	[[ ! -e ran ]]
	assert_forgery_ignored
}
