#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Which ports are rails, on simulated machines.

load ../helper
load probe

RAILS=mlx5_0,mlx5_3,mlx5_4,mlx5_5,mlx5_6,mlx5_9,mlx5_10,mlx5_11

@test "storage and Ethernet ports are left out, each with its reason" {
	machine hgx
	compute_ports $RAILS
	dead_rails ''
	reason mlx5_1:1 'far from the GPUs'
	reason mlx5_2:1 Ethernet
	fact '.ports[0] | [.link_layer, .active, .gbps, .width, .guid]' '["InfiniBand",true,400,4,"0x946dae0300000100"]'
	run -0 sfabric probe --root m
	assert_matches "$output" 'mlx5_7:1 +InfiniBand +active +400 +no: far from the GPUs'
}

@test "device names play no part" {
	extend hgx 'for i, each in enumerate(spec["ports"]): each["device"] = f"ibp{20 - i}s0"'
	compute_ports ibp20s0,ibp17s0,ibp16s0,ibp15s0,ibp14s0,ibp11s0,ibp10s0,ibp9s0
}

@test "four near ports beat two far ones, unless the admin says otherwise" {
	extend mesh '
for each, number in zip(spec["ports"], (0, 1, 4, 5)): each.update(device=f"mlx5_{number}", gbps=400)
for number, bus in ((2, 0x50), (3, 0xD0)): port(spec, f"mlx5_{number}", on_root_port(bus), "InfiniBand", "storage", device_id=0x1017)'
	compute_ports mlx5_0,mlx5_1,mlx5_4,mlx5_5
	reason mlx5_3:1 'far from the GPUs (NODE)'

	echo UsePorts=mlx5_0,mlx5_2 >fabric.conf
	probe --root m --conf fabric.conf
	compute_ports mlx5_0,mlx5_2
	reason mlx5_1:1 UsePorts
	echo 'NodeName=node1 SkipPorts=mlx5_4:1' >fabric.conf
	probe --root m --conf fabric.conf
	compute_ports mlx5_0,mlx5_1,mlx5_5
	dead_rails ''
}

@test "a rail that is down, slow or unmanaged is dead, and nothing takes its place" {
	machine hgx ports.mlx5_3.state=DOWN ports.mlx5_6.gbps=200 ports.mlx5_9.state=INIT
	compute_ports mlx5_0,mlx5_4,mlx5_5,mlx5_10,mlx5_11
	dead_rails mlx5_3,mlx5_6,mlx5_9
	reason mlx5_6:1 'runs at 200 Gb/s and the others at 400'
	reason mlx5_9:1 'no subnet manager'
}

@test "with every rail down, storage is still storage" {
	extend hgx 'for each in spec["ports"]: each["state"] = "DOWN" if each["role"] == "compute" else "ACTIVE"'
	compute_ports ''
	dead_rails $RAILS
}

@test "IPoIB down and spare Ethernet ports are healthy" {
	machine hgx ports.{mlx5_1,mlx5_7}.link_layer=Ethernet ports.{mlx5_1,mlx5_7}.state=DOWN
	assert_equal "$(cat m/sys/class/net/ibp0s0/operstate)" down
	compute_ports $RAILS
	dead_rails ''
}

@test "a ninth port that was never cabled is no rail, wherever it sits" {
	for place in 'on_root_port(0xE0)' 'behind_switch(0x10, 2)'; do
		extend hgx "port(spec, 'mlx5_12', $place, 'InfiniBand', 'none', state='DOWN')"
		compute_ports $RAILS
		dead_rails ''
	done
}

@test "the whole card that manages the NVSwitch is left out" {
	machine b200
	compute_ports $RAILS
	fact '[.ports[] | select(.kind == "management").name]' '["mlx5_12:1","mlx5_13:1","mlx5_14:1","mlx5_15:1"]'
	# As a user, who cannot read the product data.
	find m -name vpd -delete
	probe --root m
	compute_ports $RAILS
}

@test "storage on the GPUs' own switches is told by its subnet, even beside a dead rail" {
	local storage='
spec["ports"] = [each for each in spec["ports"] if each["role"] == "compute"]
for bus in (0x30, 0xB0): port(spec, f"st{bus}", behind_switch(bus, 2), "InfiniBand", "storage", sm_lid=9)'
	extend hgx "$storage"
	compute_ports $RAILS
	reason st48:1 'another InfiniBand subnet'
	extend hgx "$storage
spec['ports'][1]['state'] = 'DOWN'"
	compute_ports "${RAILS/mlx5_3,/}"
	dead_rails mlx5_3
}

@test "a port that nothing tells from a rail is kept, and the doubt is shown" {
	extend hgx "port(spec, 'mlx5_12', behind_switch(0xD0, 2), 'InfiniBand', 'storage')"
	compute_ports $RAILS,mlx5_12
	reason mlx5_12:1 SkipPorts
	fact '.ports[0].reason' 'nearest to its GPUs'
}

@test "rails on subnets of their own are all rails" {
	machine hgx ports.mlx5_3.sm_lid=7 ports.mlx5_9.sm_lid=8 ports.mlx5_10.prefix=0xfec0000000000001
	compute_ports $RAILS
}

@test "RoCE beside the GPUs beats InfiniBand storage" {
	extend hgx '
for each in spec["ports"]: each["link_layer"] = "InfiniBand" if each["role"] == "storage" else "Ethernet"'
	compute_ports $RAILS
	reason mlx5_1:1 'InfiniBand, while the compute ports are RoCE'
}

@test "smi devices, virtual functions and iWARP carry no jobs; a guest's function does" {
	extend bridged '
data = spec["ports"][0]
data["cap_mask"] |= 0x400
for plane in (1, 2): port(spec, "planes0", behind_switch(0x10, 4), "InfiniBand", "none", port=plane)
port(spec, "mlx5_1", behind_switch(0x10, 4, 1), "InfiniBand", "none", physfn=data["pci"])
port(spec, "irdma0", on_root_port(0x30), "Ethernet", "none", node_type="4: RNIC")'
	compute_ports mlx5_0
	fact '[.ports[].kind]' '["data","smi","smi","virtual","iwarp"]'
	rm m/sys/class/infiniband/{mlx5_0,planes0}
	probe --root m
	compute_ports mlx5_1
}

@test "a bond is one rail, on the bond's subnet" {
	extend pcie '
port(spec, "mlx5_bond_0", on_root_port(0x20), "Ethernet", "compute", netdev="bond0", address="10.7.3.9/20")
interface(spec, "eth1", None)
interface(spec, "bond0", "10.7.3.9/20", kind="bond", lower=["eth1"])'
	fact '.ports[] | [.name, .compute, .netdev, .subnet]' '["mlx5_bond_0:1",true,"bond0","10.7.0.0/20"]'
}

@test "data ports other than 1 are found among more ports than the limit" {
	extend pcie '
for card in range(8):
    for number in range(1, 13):
        port(spec, f"mlx5_{card}", on_root_port(0xC0 + 4 * card), "Ethernet", "compute", port=number,
             state="DOWN" if number % 3 else "ACTIVE", netdev=None)'
	fact '[.ports[] | select(.compute).name | split(":")[1]] | [length, unique]' '[32,["12","3","6","9"]]'
	dead_rails ''
	run -2 extend bare 'for i in range(65): port(spec, f"d{i}", on_root_port(2 * i + 2), "InfiniBand", "compute")'
	assert_contains "$output" 'limit of 64 ports'
}

@test "EFA is known by its vendor" {
	machine efa
	fact '[.ports[] | select(.compute).link_layer]' '["EFA","EFA","EFA","EFA"]'
}

@test "the bootstrap interface is up, addressed and backed by an adapter" {
	extend bare '
spec["interfaces"].pop()
interface(spec, "cali1", "10.1.0.2/32", kind="veth")
interface(spec, "docker0", "172.17.0.1/16", kind="bridge", lower=["cali1"])
interface(spec, "usb0", "169.254.3.1/24")
interface(spec, "eno1", "10.2.0.2/16", up=False)
interface(spec, "eno2", None)
interface(spec, "br0", "fd00:1::5/64", kind="bridge", lower=["eno2"])'
	fact '[.interfaces[] | select(.bootstrap) | .name, .subnet]' '["br0","fd00:1::/64"]'
}
