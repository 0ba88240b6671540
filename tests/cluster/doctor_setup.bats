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
