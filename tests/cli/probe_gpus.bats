#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# GPUs, NVLink and their numbering, on simulated machines.

load ../helper
load probe

@test "NVSwitch joins all GPUs, and a zero cluster UUID is no domain" {
	machine hgx
	fact .nvlink_groups '[[0,1,2,3,4,5,6,7]]'
	fact .nvlink_group_details '[{"full":true,"generation":4,"width":18,"memory_mib":652472}]'
	fact '[.nvswitch, .nvlink_domain, .gpus[0].fabric_state]' '[true,null,"ready"]'
	fact '[.gpus[].nearest_ports[]] | join(" ")' \
		'mlx5_0:1 mlx5_3:1 mlx5_4:1 mlx5_5:1 mlx5_6:1 mlx5_9:1 mlx5_10:1 mlx5_11:1'
	fact '[.gpus[0,7].cores]' '["0-3","4-7"]'
}

@test "a cube mesh is one group, but not a full one" {
	machine mesh
	fact .nvlink_group_details '[{"full":false,"generation":2,"width":1,"memory_mib":262144}]'
	fact '.gpus[0].links' '[0,1,1,2,2,0,0,0]'
}

@test "bridged GPUs are pairs, PCIe GPUs are alone, and a node may have none" {
	machine bridged
	fact .nvlink_groups '[[0,2],[1,3]]'
	machine pcie
	fact '[.nvlink_groups, .ports]' '[[[0],[1],[2],[3]],[]]'
	machine bare
	fact '[.gpus, .ports, .nvml_error, .known.gpus, .known.ports]' '[[],[],null,true,true]'
}

@test "NVL72: peers with no address and far ports are healthy" {
	machine nvl72 'gpus.*.fabric.cluster_uuid="00112233445566778899aabbccddeeff"' 'gpus.*.fabric.clique=4294967294'
	fact '[.nvlink_groups, .nvlink_domain]' '[[[0,1,2,3]],"00112233445566778899aabbccddeeff.4294967294"]'
	fact '[.ports[].gpu_distances[]] | unique' '["SYS"]'
	compute_ports mlx5_0,mlx5_1,mlx5_2,mlx5_3
}

@test "a node whose GPUs disagree on the clique is in no domain" {
	machine nvl72 gpus.2.fabric.clique=7
	unknown nvlink_domain
}

@test "eight links per GPU are as full a group as eighteen" {
	extend hgx 'for each in spec["gpus"]: each["nvlinks"] = ["switch"] * 8 + ["down"] * 10'
	fact '.nvlink_group_details[0] | [.full, .width]' '[true,8]'
}

@test "a GPU with dead links, in MIG mode or lost leaves its group" {
	machine hgx 'gpus.1.nvlinks.*=down' gpus.4.mig=true gpus.7.lost=true gpus.0.nvlinks.3=down
	fact .nvlink_groups '[[0,2,3,5,6],[1],[4],[7]]'
	fact '[.gpus[0].nvlinks, .gpus[0].nvlinks_down, .gpus[0].links[2], .gpus[7].hidden]' '[17,1,17,true]'
}

@test "when NVML fails the GPUs are still on the bus, and NVLink is unknown" {
	machine hgx nvml_error=18 'files[proc/driver/nvidia/gpus/0000:13:00.0/information]=Device Minor: 	 3'
	fact '[(.gpus | length), .known.nvlink, .nvlink_groups, .gpus[0].minor]' '[8,false,[],3]'
	fact .nvml_error 'nvmlInit failed with error 18'
}

@test "GPUDirect is peermem, dma-buf or none" {
	machine bridged
	fact .gpudirect peermem
	machine bridged peermem=false open_driver=true
	fact .gpudirect dma-buf
	machine bridged peermem=false open_driver=true 'files[proc/sys/kernel/osrelease]=5.4.0-90'
	fact .gpudirect none
	machine bridged peermem=false
	fact .gpudirect none
	rm -r m/sys/module
	probe --root m
	unknown gpudirect
}

@test "Slurm's number for a GPU follows gres.conf, while its index follows the bus" {
	machine bridged gpus.0.minor=3 gpus.1.minor=2 gpus.2.minor=1 gpus.3.minor=0
	numbers() {
		printf '%s\n' "${@:2}" >m/gres.conf
		probe --root m
		fact '[.gpus[].gres_index]' "$1"
	}
	numbers '[0,1,2,3]' AutoDetect=nvml
	numbers '[0,1,2,3]' AutoDetect=nvml 'Name=gpu File=/dev/nvidia[0-3]'
	numbers '[3,2,1,0]' AutoDetect=nvidia
	numbers '[3,2,1,0]' 'Name=gpu File=/dev/nvidia[0-3]'
	numbers '[1,0,3,2]' 'name=gpu file=/dev/nvidia[2-3] # first' "Name=gpu \\" ' File=/dev/nvidia0,/dev/nvidia1'
	numbers '[null,null,1,0]' 'NodeName=node[1-9] AutoDetect=off Name=gpu File=/dev/nvidia[0-1]' \
		'NodeName=other Name=gpu File=/dev/nvidia[2-3]' AutoDetect=nvml
	fact '[.gpus[].minor]' '[3,2,1,0]'

	echo 'Name=gpu File=/dev/nvidia[3-' >m/gres.conf
	refused m/gres.conf:1: --root m
}

@test "a lost GPU keeps its number, and so do the others" {
	machine bridged gpus.1.lost=true 'files[gres.conf]=Name=gpu File=/dev/nvidia[0-3]'
	fact '[.gpus[] | .minor, .gres_index]' '[0,0,null,1,2,2,3,3]'
}

@test "each MIG device takes one of Slurm's numbers" {
	machine bridged gpus.1.mig=true gpus.1.mig_devices=7
	fact '[.gpus[].gres_index]' '[0,1,8,9]'
}

@test "more GPUs than the limit are refused" {
	run -2 extend bare 'for i in range(33): gpu(spec, "l40s", on_root_port(4 * i + 4), [])'
	assert_contains "$output" 'limit of 32 GPUs'
}

@test "our declarations of NVML agree with NVIDIA's header" {
	local header
	header=$(find "${NVML_INCLUDE:-${SFABRIC_NCCL_CACHE:-$BUILD/nccl}}/" /usr/local/cuda/ -name nvml.h \
		-not -path '*/hwloc/*' -print -quit 2>/dev/null || true)
	[[ $header ]] ||
		skip_unless_required SFABRIC_REQUIRE_NCCL "run tests/nccl/fetch, or set NVML_INCLUDE to a directory that holds nvml.h"
	cc -fsyntax-only -Werror -Wno-deprecated-declarations -I"$TOP" -include "$header" \
		-x c "$TOP/tests/sim/nvml_layout.inc"
}
