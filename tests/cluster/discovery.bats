#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# scan and export beside a controller that has our plugins.

load helper

summary() {
	jq -r '.fabrics[] | "\(.name) \(.role) \(.reach) \(.rails): \([.units[].nodes | join(",")] | join(" "))"'
}

@test "the default cluster has two compute fabrics, one for storage, and RoCE assumed" {
	sfabric scan --json "$SANDBOX"/dumps/* >out
	assert_equal "$(summary <out | head -n 2)" "ib0 compute observed 8: a01,a02,a03,a04 a05,a06,a07,a08
ib1 compute observed 8: b01,b02,b03,b04,b05,b06 p01,p02"
	assert_matches "$(summary <out | tail -n 2)" "^ib2 storage observed 2: a01.*b06.roce0 compute assumed 4: r01.*s04$"
	assert_equal "$(jq -c '[.faults, .warnings]' out)" "[[],[]]"
}

@test "published GUIDs name adapters whose descriptions are blank or wrong" {
	expected=$(sfabric scan --json "$SANDBOX"/dumps/* | summary)
	cat "$SANDBOX"/dumps/* | sed -E 's/"a0[1-7] [^"]*"/"MT4129 ConnectX7"/; s/"a08 /"b01 /' >dump
	run -0 sfabric scan --offline dump
	refute_contains "$output" a0
	assert_equal "$(sfabric scan --json dump -o fresh.map | summary)" "$expected"
}

@test "a host with no subnet to scan reports what can be assumed, and cannot empty the map" {
	run -0 on r01 sfabric scan
	assert_contains "$output" "roce0: compute RoCE, assumed; 8 nodes"
	run -1 on r01 sfabric scan --save
	assert_contains "$output" "vanished: a[01-08]"
}

@test "a live scan tries each InfiniBand port, and says what it needs" {
	grep -qs 'define HAVE_IBNETDISC' "$BUILD/dev/sf_config.h" || skip "built without libibnetdisc"
	run -2 on a01 sfabric scan
	assert_equal "$(sed -n 's/.*subnet behind mlx5_\(.*\):1/\1/p' <<<"$output" | sort -n | xargs)" "0 1 3 4 5 6 7 9 10 11"
	assert_contains "$output" "that needs root, the ib_umad module"
}

@test "an ordinary user gets the topology and a job's hostfile without the map" {
	need_other_user
	chmod 600 "$SANDBOX/state/fabric.map"
	run -0 as_user nobody sfabric export topology.conf
	assert_contains "$output" "SwitchName=u1 Nodes=a[05-08]"
	assert_contains "$output" "SwitchName=roce0 Switches="
	job=$(occupy 'a[04-05],b01,e01,p01')
	assert_equal "$(as_user nobody sfabric export hostfile --job "$job" | xargs)" "a04 a05 b01 p01 e01"
	chmod 644 "$SANDBOX/state/fabric.map"
}

@test "srun lays ranks out by the hostfile of the job that it is in" {
	printf 'FabricName=east Unit=%s\n' 'one Nodes=r01,r03' 'two Nodes=r02,r04' >"$SANDBOX/etc/fabric.conf"
	wait_until sh -c 'sfabric export topology.conf | grep east'
	# shellcheck disable=SC2016
	run_job -w 'r[01-04]' -n 8 --wrap 'sfabric export hostfile --tasks-per-node 2 >hosts &&
		SLURM_HOSTFILE=hosts srun -l --distribution=arbitrary printenv SLURMD_NODENAME'
	assert_equal "$(sort <<<"$JOB_OUTPUT" | xargs)" "0: r01 1: r01 2: r03 3: r03 4: r02 5: r02 6: r04 7: r04"
}
