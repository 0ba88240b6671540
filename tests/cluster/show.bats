#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# sfabric show, from the controller.

load helper

squeezed() {
	local -
	set -o pipefail
	sfabric show "$@" | tr -s ' '
}

# nodes CONDITION [OPTION...]: the names of those that meet it.
nodes() {
	sfabric show --json "${@:2}" | jq -r "[.nodes[] | select($1).name] | join(\" \")"
}

@test "the default cluster is two InfiniBand fabrics, assumed RoCE, two domains and a rest" {
	run -0 squeezed
	assert_matches "$output" $'\nib[01] 8 8 0 0 0 InfiniBand, 8 x 400 Gb/s\n\\|- u[0-9] 4 4 0 0 0 a\\[01-04\\]\n'
	assert_contains "$output" 'ib1 8 8 0 0 0 InfiniBand, 8 x 400 Gb/s'
	assert_equal "$(nodes '.fabric == "ib1"')" "$(echo b0{1..6} p0{1,2})"
	assert_contains "$output" 'RoCE, 4 x 400 Gb/s, reachability assumed'
	assert_contains "$output" 'no fabric 2 2 0 0 0 e[01-02]'
	assert_contains "$output" 'r[01-04] (NVLink domain)'
	assert_contains "$output" 's[01-04] (NVLink domain)'
	refute_contains "$output" fault
}

@test "an ordinary user sees the same" {
	need_other_user
	assert_equal "$(as_user nobody sfabric show)" "$(sfabric show)"
}

@test "each request has its own able nodes" {
	assert_equal "$(nodes .able --fabric roce)" "$(echo {r,s}0{1..4})"
	assert_equal "$(nodes .able --fabric ib,rails=8)" "$(echo a0{1..8} b0{1..6})"
	assert_equal "$(nodes '.able | not' --fabric nvlink)" 'e01 e02'
}

@test "the page draws each kind of node" {
	page=$(sfabric show --html -)
	assert_equal "$(grep -c 'class="card kind"' <<<"$page")" 4
	assert_contains "$page" $'p[01-02]</p>\n<p>4 GPUs of 80 GiB, NVLink 3 in 2 groups'
	assert_contains "$page" '<span class="node compute">mlx5_11:1</span>'
	assert_contains "$page" '<span class="node other">mlx5_7:1</span>'
}

@test "busy, drained and degraded nodes are not ready" {
	occupy a01
	wait_for_state "$(submit -w a02 -c 1 --mem 10M --wrap 'sleep infinity')" RUNNING
	scontrol update nodename=a03 state=drain reason=test
	sandbox hardware a05 ports.mlx5_3.state=DOWN
	sandbox publish a05 >/dev/null
	assert_equal "$(sfabric show --json | jq -r '[.nodes[:5][].state] | join(" ")')" \
		'busy mixed down free free'
	run -0 squeezed --fabric ib-nvlink
	assert_contains "$output" ' 4 1 2 1 0 3 1 a[01-04]'
	assert_contains "$output" ' 4 4 0 0 1 3 3 a[05-08]'
	assert_contains "$output" 'fault: a05: mlx5_3:1 is down'
}

@test "a node without readable facts is named, and its Extra stays text" {
	scontrol update nodename=b01 extra=site-note
	scontrol update nodename=b02 'extra=sfabric=<script>alert(1)</script>'
	run -0 sfabric show --html page.html
	assert_contains "$output" 'unpublished: b[01-02]'
	assert_equal "$(nodes '.able and (.name | startswith("b"))' --fabric ib)" 'b03 b04 b05 b06'
	run -1 grep '<script' page.html
}
