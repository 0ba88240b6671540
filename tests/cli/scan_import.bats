#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# sfabric scan where there is no subnet to scan.

load ../helper
load scan

@test "a tree keeps its leaves' names, and separate roots are separate fabrics" {
	cat >topology.conf <<-'EOF'
		# two islands
		SwitchName=top Switches=mid[1-2]
		switchname = mid1 switches = s1, s2   # as ib2slurm writes lists
		SwitchName=mid2 Switches=s3 LinkSpeed=100
		SwitchName=s1 Nodes=n[1-2],\
		    n9
		SwitchName=s2 Nodes="n[3-4]"
		SwitchName=s3 Nodes=n[5-6]
		SwitchName=apart Nodes=x[1-2]
	EOF
	assert_equal "$(units topology.conf)" "pod0 s1 n[1-2,9]
pod0 s2 n[3-4]
pod1 s3 n[5-6]
pod2 apart x[1-2]"
	assert_contains "$(sfabric scan topology.conf)" "net0: compute RDMA, declared; 7 nodes in 3 units"
}

@test "scontrol's tree is read, though its upper switches list nodes too" {
	cat >shown <<-'EOF'
		$ scontrol show topology
		SwitchName=s1 Level=0 LinkSpeed=1 Nodes=n[1-2]
		SwitchName=s2 Level=0 LinkSpeed=1 Nodes=n[3-4]
		SwitchName=top Level=1 LinkSpeed=1 Nodes=n[1-4] Switches=s[1-2]
	EOF
	assert_equal "$(units shown)" "pod0 s1 n[1-2]
pod0 s2 n[3-4]"
}

@test "blocks are the units of one fabric, and the second block size makes pods" {
	for n in 1 2 3; do
		echo "BlockName=b$n BlockIndex=$n Nodes=n${n}[1-2] BlockSize=2"
	done >blocks
	printf 'AggregatedBlock=b[1-2] BlockIndex=4 Nodes=n[11-12,21-22] BlockSize=4\nBlockSizes=2,4\n' >>blocks
	assert_equal "$(units blocks)" "pod0 b1 n[11-12]
pod0 b2 n[21-22]
pod1 b3 n[31-32]"
	assert_equal "$(roles blocks)" "net0:compute:0"
}

@test "a file that lists each host under all its leaves gives one unit for them" {
	printf 'SwitchName=l%s Nodes=n[%s]\n' 1 1-2 2 1-2 3 3-4 4 3-4 >topology.conf
	echo 'SwitchName=top Switches=l[1-4]' >>topology.conf
	assert_equal "$(units topology.conf)" "pod0 u0 n[1-2]
pod0 u1 n[3-4]"
}

@test "a tree of GUIDs needs their hosts" {
	cat >sharp <<-'EOF'
		SwitchName=a Nodes=0x155d000000a1,0x155d000000b1
		SwitchName=b Nodes=0x155d000000a2,0x155d000000b2
		SwitchName=top Switches=a,b
	EOF
	printf '%s: 0x155d000000%s\n' vm1 a1 vm1 a2 vm2 b1 vm2 b2 >guids
	refused "add a file of HOST: GUID lines" sfabric scan sharp
	refused "guids: names hosts but no switches" sfabric scan guids
	assert_equal "$(units guids sharp) $(roles sharp guids)" "pod0 u0 vm[1-2] ib0:compute:2"
}

@test "a dump outranks a topology file, which adds the other nodes" {
	generate >dump
	echo 'SwitchName=cloud Nodes=gpu[0001-0016],vm[1-2]' >topology.conf
	assert_equal "$(units topology.conf dump)" "pod0 u0 gpu[0001-0008]
pod0 u1 gpu[0009-0016]
pod1 cloud vm[1-2]"
}

@test "fabrics declared in fabric.conf are reported beside the scan, and not saved with it" {
	echo 'FabricName=east Type=roce Nodes=vm[1-4]' >fabric.conf
	run -0 sfabric scan <(generate) --conf fabric.conf -o map
	assert_contains "$output" "east: compute RoCE, declared; 4 nodes in 1 unit"
	assert_equal "$(query '[f["name"] for f in m["fabrics"]]' <map)" "['ib0']"
}

@test "a bad topology gets one error, with file and line" {
	bad() {
		printf 'SwitchName=s1 Nodes=n1\n%s\nSwitchName=s9 Nodes=n9\n' "$1" >t.conf
		refused "t.conf:2: $2" sfabric scan t.conf
	}
	bad 'SwitchName=top Switches=s[1-2]' "switch s2 is listed but never defined"
	bad 'SwitchName=s1 Nodes=n2' "s1 is defined twice"
	bad 'SwitchName=s2 Nodes=n[2-' '"n[2-" is not a list of nodes'
	bad 'SwitchName=s2 Nodes=n[1-99999]' '"n[1-99999]" names more than 65536 nodes'
	bad 'SwitchName=s2 Node=n2' '"Node" is not a setting'
	bad 'SwitchName=s2' "switch s2 has neither"
	bad 'SwichName=s2 Nodes=n2' "expected SwitchName= or BlockName= first"
	bad 'n2,n3' "not a line of topology.conf"
	bad 'Include other.conf' "Include is not followed"
}
