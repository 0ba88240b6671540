#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# `sfabric doctor` on clusters that are each set up in their own way.

load helper
load ../cli/doctor

setup_file() { :; }

@test "its lines alone turn a stock Slurm into one that keeps the promise" {
	sandbox_up --stock --nodes 'a01,b01' --topology none --conf PrologFlags=
	doctor_finds plugin-dir select-not-loaded submit-not-loaded spank-not-loaded prolog-flags
	apply_fixes
	run -1 sfabric doctor
	assert_contains "$output" 'but the controller still runs select/cons_tres;'
	sandbox restart slurmctld
	sandbox restart slurmd
	doctor_finds
	run -1 sbatch --fabric=ib -N2 --wrap true
	assert_contains "$output" 'fabric: '
}

@test "topology.yaml is judged by what the controller made of it" {
	need_slurm 25.05
	sandbox_up --nodes 'a01,b01' --topology none
	cat >"$SANDBOX/etc/topology.yaml" <<-EOF
		- topology: site
		  cluster_default: true
		  tree:
		    switches:
		      - {switch: top, children: "s[1-2]"}
		      - {switch: s1, nodes: a01}
		      - {switch: s2, nodes: b01}
	EOF
	sandbox restart slurmctld
	wait_until doctor_finds topology-joins-fabrics
	says topology-joins-fabrics 'topology.yaml puts a01'
	sfabric export topology.yaml >"$SANDBOX/etc/topology.yaml"
	sandbox restart slurmctld
	wait_until doctor_finds
}

@test "blocks are held to the units, but jobs may span them" {
	need_slurm 23.11
	sandbox_up --nodes 'a[03-06]' --topology block
	wait_until doctor_finds
	printf 'BlockName=one Nodes=a03,a05\nBlockName=two Nodes=a04,a06\n' >"$SANDBOX/etc/topology.conf"
	doctor_finds topology-units
	says topology-units 'a03 and a05 in one block'
}

@test "a backup controller's settings are held against the primary's" {
	sandbox_up --nodes a01 --topology none --backup
	echo MaxWait=2h >>"$SANDBOX/etc/fabric.conf"
	wait_until doctor_finds
	assert_equal "$(jq -c '[.controllers[] | [.in_control, .origin]]' doctor.json)" '[[true,"file"],[false,"file"]]'
	rm "$SANDBOX/etc-backup/fabric.conf"
	wait_until doctor_finds backup-saved
	echo Mode=report >"$SANDBOX/etc-backup/fabric.conf"
	wait_until doctor_finds backup-differs
	says backup-differs 'a takeover would change the policy'
	cmp "$SANDBOX/etc/fabric.conf" "$SANDBOX/state/fabric.conf.saved"
}

@test "explain gets past a job_submit.lua that demands GPUs" {
	sandbox_up --nodes 'a[01-02]' --topology none
	sed -n 's/^PluginDir=//p' "$SANDBOX/etc/slurm.conf" | tr : '\n' >directories
	sandbox run xargs -I '{}' find '{}/' -name job_submit_lua.so <directories | grep . ||
		skip "this Slurm has no job_submit/lua"
	cat >"$SANDBOX/etc/job_submit.lua" <<-EOF
		function slurm_job_submit(job)
		  if job.tres_per_node or job.tres_per_job or job.tres_per_task then return slurm.SUCCESS end
		  slurm.log_user("ask for GPUs")
		  return slurm.ERROR
		end
		function slurm_job_modify() return slurm.SUCCESS end
	EOF
	sandbox conf JobSubmitPlugins=lua,fabric
	sandbox restart slurmctld
	run -1 sbatch --wrap true
	assert_contains "$output" 'ask for GPUs'
	for gpus in --gres=gpu:8 --gpus-per-node=8 --gpus=16 --gpus-per-task=8; do
		job=$(submit --hold --fabric=ib -N2 -n2 "$gpus" --wrap true)
		run -0 sfabric explain "$job"
		assert_contains "$output" "job $job is PENDING"
	done
}

@test "a RoCE site is not told of a map that it does not need" {
	sandbox_up --nodes 'r[01-02]' --topology none
	rm -f "$SANDBOX/state/fabric.map"
	sandbox restart slurmctld
	run -0 sfabric explain -- --fabric=roce -N2
	refute_contains "$output" 'no map'
}
