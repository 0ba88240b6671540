#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# Real, unmodified NCCL and UCX judge what `sfabric env` prints, on simulated machines.

load ../helper
load ../nccl/helper

RAILS='mlx5_0:1 mlx5_3:1 mlx5_4:1 mlx5_5:1 mlx5_6:1 mlx5_9:1 mlx5_10:1 mlx5_11:1'

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	unshare -rnm true 2>/dev/null || skip_unless_required SFABRIC_REQUIRE_NCCL "namespaces are not allowed here"
	libraries "$PWD/lib" cuda nvml verbs
}

machine() {
	"$TOP/tests/sim/machine.py" "$1" machine "${@:2}"
}

# inside COMMAND...: with the machine's /sys, and its eth0 after an interface that NCCL would prefer.
inside() {
	# shellcheck disable=SC2016
	HOME=$PWD LD_LIBRARY_PATH=$PWD/lib unshare -rnm sh -ec '
		PATH=$PATH:/usr/sbin:/sbin
		ip link set lo up
		ip link add eth01 type veth peer name eth0
		ip address add 169.254.7.7/16 dev eth01
		ip address add 10.0.0.3/16 dev eth0
		ip link set eth01 up
		ip link set eth0 up
		mount --bind machine/sys /sys
		exec "$@"' sh "$@"
}

# choose RELEASE [NAME=value...]: sets DEVICES and INTERFACE to what NCCL logs that it took.
choose() {
	local library addresses report
	library=$(libraries "$PWD/lib" "$1")/libnccl.so.2
	mapfile -t addresses < <(nm "$library" |
		awk '$3 == "ncclNetIb" { ib = $1 } $3 ~ /^_Z12ncclDebugLog[^.]*$/ { logger = $1 }
			END { print ib; print logger }')
	inside env NCCL_DEBUG=INFO "${@:2}" "$BUILD/dev/tests/nccl/choose_devices" "$library" \
		"${addresses[@]}" | tee nccl.log
	report=$(sfabric verify --log nccl.log --json || true)
	DEVICES=$(jq -r '.nodes[0].devices[]' <<<"$report" | sort -V | xargs)
	INTERFACE=$(jq -r '.nodes[0].interface' <<<"$report")
}

# both_choose DEVICES: under our environment.
both_choose() {
	local ours release
	inside sfabric env >variables
	mapfile -t ours <variables
	for release in old new; do
		choose "$release" "${ours[@]}"
		assert_equal "$release: $DEVICES by $INTERFACE" "$release: $1 by eth0"
	done
}

@test "left alone, NCCL takes the storage and Ethernet ports too" {
	need_nccl
	machine hgx
	for release in old new; do
		choose "$release"
		assert_equal "$DEVICES" "$(echo mlx5_{0..11}:1)"
	done
}

@test "an old and the newest NCCL take exactly the compute rails" {
	need_nccl
	machine hgx
	both_choose "$RAILS"
}

@test "a rail whose name starts other names does not bring them in" {
	need_nccl
	machine hgx --set ports.1.device=mlx5_30 --set ports.2.device=mlx5_100
	both_choose "$RAILS"
}

@test "NVSwitch management ports are left out" {
	need_nccl
	machine b200
	both_choose "$RAILS"
}

@test "RoCE rails are taken" {
	need_nccl
	machine nvl72
	both_choose 'mlx5_0:1 mlx5_1:1 mlx5_2:1 mlx5_3:1'
}

@test "ucx_info takes our names and values" {
	command -v ucx_info >/dev/null || skip_unless_required SFABRIC_REQUIRE_NCCL "ucx_info is not installed"
	machine hgx
	inside sfabric env >variables
	mapfile -t ours < <(grep ^UCX_ variables)
	rm lib/libibverbs*
	run -0 inside env "${ours[@]}" ucx_info -p -w -u t
	assert_contains "$output" tcp/eth0
	refute_contains "$output" tcp/lo
	# UCX cannot open the simulated adapters. It names those that it missed, as it parsed them.
	assert_equal "$(grep -E 'WARN|ERROR' <<<"$output" | grep -vc 'network devices')" 0
	assert_equal "$(grep -oP "'\Kmlx5[^']*" <<<"$output" | sort -V | xargs)" "$RAILS"

	run inside env UCX_NET_DEVICE=eth0 ucx_info -p -w -u t
	assert_matches "$output" 'WARN.*UCX_NET_DEVICE'
}
