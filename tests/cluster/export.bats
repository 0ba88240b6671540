#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Stock Slurm, without our plugins, on each file that sfabric exports.

load helper

setup_file() { sandbox_up --stock; }

# restart_on FILE OPTION...: slurmctld starts on that export alone.
restart_on() {
	sfabric export "$@" >exported
	rm -f "$SANDBOX"/etc/topology.*
	cp exported "$SANDBOX/etc/$1"
	sandbox restart slurmctld
	wait_until all_idle
}

all_idle() {
	assert_equal "$(sinfo --noheader -o %T)" idle
}

@test "topology.conf as a tree keeps jobs on one fabric, and every node usable" {
	restart_on topology.conf
	assert_contains "$(scontrol show topology)" "SwitchName=u1 Level=0 LinkSpeed=1 Nodes=a[05-08]"
	sbatch --test-only -w a01,a08 --wrap true
	sbatch --test-only -w e01,e02 --wrap true
	sbatch --test-only -w r01,s04 --wrap true
	run -1 sbatch --test-only -w a01,b01 --wrap true
}

@test "what scontrol shows of that tree is imported as the same units" {
	restart_on topology.conf
	scontrol show topology >shown
	run -0 sfabric scan shown --nodes 'a[01-08],r[01-04]' -o imported.map
	assert_matches "$output" "ib0: compute InfiniBand, declared; 8 nodes in 2 units.* u1 +4 +a.05-08"
	assert_contains "$output" "roce0: compute RoCE, declared; 4 nodes"
}

@test "gres.conf gives a job linked GPUs" {
	on p01 sfabric export gres.conf --nodes 'p[01-02]' >lines
	{ grep -v '^NodeName=p' "$SANDBOX/etc/gres.conf" && cat lines; } >gres.conf
	cp gres.conf "$SANDBOX/etc/gres.conf"
	assert_contains "$(<lines)" "Type=a100-pcie File=/dev/nvidia0 Links=-1,0,12,0"
	sandbox restart slurmd 'p[01-02]'
	sandbox restart slurmctld
	wait_until all_idle
	run_job -w p01 --gpus=2 --wrap 'printenv SLURM_JOB_GPUS'
	assert_matches "$JOB_OUTPUT" '^(0,2|1,3)$'
}

@test "topology.conf as blocks has the units and the NVLink domains" {
	sfabric export topology.conf --block >blocks
	assert_contains "$(<blocks)" "BlockName=nvl1 Nodes=s[01-04]"
	need_slurm 23.11
	sandbox conf TopologyPlugin=topology/block
	restart_on topology.conf --block
	scontrol show topology >shown
	assert_matches "$(<shown)" "BlockName=u1 [^N]*Nodes=a.05-08.*BlockName=nvl0 [^N]*Nodes=r.01-04"
	run -0 sbatch --test-only -N4 -x 'a01,b[01-06],r01,s01' --wrap true
	assert_contains "$output" 'a[05-08]'
	assert_matches "$(sfabric scan shown --offline)" " nvl1 +4 +s.01-04"
}

@test "topology.yaml has the tree by default, and blocks by name" {
	need_slurm 25.05
	sandbox conf TopologyPlugin=
	restart_on topology.yaml
	assert_contains "$(scontrol show topology fabrics)" "Nodes=a[05-08]"
	assert_contains "$(scontrol show topology blocks)" "BlockName=nvl0"
	sbatch --test-only -w a01,a08 --wrap true
	run -1 sbatch --test-only -w a01,b01 --wrap true
}
