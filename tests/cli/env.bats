#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# sfabric env: what is set, and what is left to others.

load ../helper
load findings

@test "an InfiniBand node gets these variables and no others" {
	machine hgx
	run -0 sfabric env --root node
	assert_equal "$output" "NCCL_IB_HCA==$HGX_RAILS
NCCL_SOCKET_IFNAME==eth0
UCX_NET_DEVICES=$HGX_RAILS,eth0
GLOO_SOCKET_IFNAME=eth0
CUDA_DEVICE_ORDER=PCI_BUS_ID
SLURM_FABRIC_TYPE=ib
SLURM_FABRIC_RAILS=8
SLURM_FABRIC_RATE=400"
	assert_equal "$(sfabric env --json --root node | jq -r '.variables | to_entries[] | "\(.key)=\(.value)"')" "$output"
	for request in none ib,env=off; do
		run -0 sfabric env --root node --fabric "$request"
		assert_empty "$output"
	done
	run -2 sfabric env --root node --fabric infiniband
	assert_contains "$output" ib-nvlink
}

@test "on EFA the vendor's plugin is left alone" {
	machine efa
	run -0 sfabric env --root node --fabric rdma
	assert_contains "$output" SLURM_FABRIC_TYPE=efa
	refute_contains "$output" rdmap
	NCCL_IB_DISABLE=1 expect ''
	NCCL_NET=IB expect error:net-mismatch
	NCCL_NET_PLUGIN=none expect error:rdma-disabled
}

@test "a dead rail is left out of the list, with a warning" {
	machine hgx ports.mlx5_4.state=DOWN
	run -0 --separate-stderr sfabric env --root node
	assert_equal "${lines[0]}" "NCCL_IB_HCA==${HGX_RAILS/mlx5_4:1,/}"
	# shellcheck disable=SC2154
	assert_contains "$stderr" 'mlx5_4:1 is down'
}

@test "the environment, then the user's file, then the site's file, are kept" {
	machine hgx 'files[etc/nccl.conf]=NCCL_IB_HCA==mlx5_0'
	kept() { sfabric env --json --root node | jq -r '.kept[] | "\(.name) \(.value) \(.origin)"'; }
	assert_equal "$(kept)" 'NCCL_IB_HCA =mlx5_0 node/etc/nccl.conf:1'
	printf '# mine\nNCCL_IB_HCA==mlx5_3\n' >.nccl.conf
	assert_equal "$(kept)" "NCCL_IB_HCA =mlx5_3 $HOME/.nccl.conf:2"
	echo NCCL_DEBUG=INFO >other.conf
	assert_equal "$(NCCL_CONF_FILE=other.conf kept)" 'NCCL_IB_HCA =mlx5_0 node/etc/nccl.conf:1'
	assert_equal "$(NCCL_IB_HCA='' kept)" 'NCCL_IB_HCA  environment'
	refute_variable NCCL_IB_HCA
}

@test "a line that NCCL would ignore does not keep ours out" {
	machine hgx 'files[etc/nccl.conf]=export NCCL_IB_HCA==mlx5_0'
	assert_equal "$(variable NCCL_IB_HCA)" "=$HGX_RAILS"
	expect warning:conf-syntax
	printf '# site\rNCCL_IB_HCA==mlx5_0\r' >node/etc/nccl.conf
	expect warning:conf-syntax
}

@test "the site's variables come before ours and after the user's" {
	machine hgx
	printf '%s\n' SetEnv=NCCL_IB_TC=106 SetEnv=UCX_NET_DEVICES=eth0 SetNVSHMEM=yes >fabric.conf
	assert_equal "$(variable NCCL_IB_TC --conf fabric.conf)" 106
	assert_equal "$(variable UCX_NET_DEVICES --conf fabric.conf)" eth0
	assert_equal "$(variable NVSHMEM_HCA_LIST --conf fabric.conf)" "$HGX_RAILS"
	NCCL_IB_TC=0 refute_variable NCCL_IB_TC --conf fabric.conf
}

@test "the site can name the bootstrap interface" {
	machine hgx 'interfaces.2={"name":"eth1","address":"10.7.0.2/16","up":true,"kind":"ethernet"}'
	echo Interface=eth1 >fabric.conf
	assert_equal "$(variable NCCL_SOCKET_IFNAME --conf fabric.conf)" =eth1
	machine edit interfaces.eth1.up=false
	expect error:interface-missing --conf fabric.conf
	machine edit interfaces.eth0.up=false
	expect warning:interface-unknown
}
