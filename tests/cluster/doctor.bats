#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# `sfabric doctor` on a running Slurm.

load helper
load ../cli/doctor

setup_file() {
	sandbox_up --nodes 'a[03-06],b[01-02],p01,r01'
	echo '# not empty' >>"$SANDBOX/etc/fabric.conf"
	cp -a "$SANDBOX/etc" "$SANDBOX/state/fabric.map" "$BATS_FILE_TMPDIR/"
}

# The doctor reads these from disk, so no daemon has to be told of a change.
setup() {
	sandbox_setup
	cp "$BATS_FILE_TMPDIR"/etc/*.conf "$SANDBOX/etc/"
	cp "$BATS_FILE_TMPDIR/fabric.map" "$SANDBOX/state/"
	sfabric export topology.conf >"$SANDBOX/etc/topology.conf"
	wait_until doctor_finds
}

@test "a tree that joins fabrics is reported, and the exported one is not" {
	run -0 sfabric doctor
	assert_equal "$output" "Slurm $(slurm_release) is set up for slurm-fabric."
	cp "$BATS_FILE_TMPDIR/etc/topology.conf" "$SANDBOX/etc/"
	doctor_finds topology-joins-fabrics
	says topology-joins-fabrics 'a03 (fabric ib0) and b01 (fabric ib1) in one tree'
}

@test "a topology file that disagrees with the cabling is reported" {
	cat >"$SANDBOX/etc/topology.conf" <<-EOF
		SwitchName=s1 Nodes=a[03-05]
		SwitchName=s2 Nodes=a06
		SwitchName=s3 Nodes=b[01-02],r01x
	EOF
	doctor_finds topology-splits-fabric topology-units topology-missing-nodes
	says topology-splits-fabric 'a03 and a06'
	says topology-units 'a03 and a05'
	says topology-missing-nodes 'leaves out p01,r01'
	echo 'SwitchName=s4 Nodes=p[01' >>"$SANDBOX/etc/topology.conf"
	doctor_finds topology-unreadable
}

@test "a map that is old, partial or gone is reported" {
	local map=$SANDBOX/state/fabric.map

	jq '.scanned = (.scanned | if type == "number" then 1000000000 else "2001-09-09T01:46:40Z" end)' \
		"$BATS_FILE_TMPDIR/fabric.map" >"$map"
	doctor_finds map-stale
	rm "$map"
	doctor_finds map-missing
	says map-missing 'a[03-06],b[01-02],p01 are on no known fabric'
	sfabric scan --nodes 'a[03-06]' -o "$map" "$SANDBOX"/dumps/* >/dev/null
	doctor_finds map-incomplete
	says map-incomplete 'b[01-02],p01'
}

@test "files that the controller does not use are reported" {
	sfabric scan --nodes 'a[03-06]' --force --save "$SANDBOX"/dumps/* >/dev/null
	cp -r "$SANDBOX/etc" other
	echo "MapFile=$BATS_FILE_TMPDIR/fabric.map" >other/fabric.conf
	unused() { assert_contains "$(sandbox run env SLURM_CONF="$PWD/other/slurm.conf" sfabric doctor)" "$1"; }
	wait_until unused 'put b[01-02],p01 on a fabric, but the controller does not'
}

@test "nodes that have published nothing, garbage or a fault are named" {
	scontrol update NodeName='a[03-04]' Extra=rack-7
	scontrol update NodeName=b01 Extra=sfabric=9+z
	sandbox hardware a06 ports.mlx5_3.state=DOWN
	sandbox publish a06
	echo 'NodeName=gpu[1-4] Rails=8' >"$SANDBOX/etc/fabric.conf"
	run doctor_finds fabric-conf-nodes nodes-unpublished nodes-unreadable nodes-degraded
	cp "$BATS_FILE_TMPDIR/etc/fabric.conf" "$SANDBOX/etc/"
	sandbox hardware --reset a06
	sandbox publish
	assert_equal "$status $output" '0 '
	says nodes-unpublished 'a[03-04]'
	says nodes-unpublished 'slurmd --extra erases'
	says nodes-unreadable b01
	says nodes-degraded a06
	wait_until doctor_finds
}

@test "a node that cannot check launches is named, with the reason" {
	scontrol update NodeName=a04 "Extra=$(node_field a04 extra | sed 's/+z/+xcommand+z/')"
	run doctor_finds nodes-cannot-check
	sandbox publish a04
	assert_equal "$status $output" '0 '
	says nodes-cannot-check 'goes to node a04; a04 says that it cannot check launches: sfabric does not start'
}

@test "a gres.conf that disagrees with the GPUs is reported" {
	sed -i '/=p01 .*nvidia0/s/Links=[^ ]*/Links=-1,12,0,0/' "$SANDBOX/etc/gres.conf"
	doctor_finds gres-links
	says gres-links 'p01: Links= says that GPUs 0 and 1 are joined by NVLink, but they are not'

	sandbox hardware r01 gpus.3=null
	sandbox publish r01
	run doctor_finds gres-links gres-count
	sandbox hardware --reset r01
	sandbox publish r01
	assert_equal "$status $output" '0 '
	says gres-count 'r01: Slurm hands out 4 GPUs, but the node has only 3'
}

@test "it still answers when slurm.conf has lost the plugins that the controller runs" {
	sed -i -E 's/^PluginDir=[^:]*:/PluginDir=/' "$SANDBOX/etc/slurm.conf"
	run -1 sfabric doctor
	assert_contains "$output" '[plugin-dir]'
	assert_contains "$output" "PluginDir=$STAGE/lib/slurm-fabric/"
}
