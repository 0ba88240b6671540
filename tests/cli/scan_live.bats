#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# The live scan, through libibnetdisc, of fabrics in ibsim. Its shim hides any real adapter.

load ../helper
load scan

# simulate GENERATOR-OPTION...: starts ibsim on `net`, with its console on $CONSOLE.
simulate() {
	SHIM=$(compgen -G '/usr/lib/*/umad2sim/libumad2sim.so') || skip "needs ibsim-utils"
	grep -qs 'define HAVE_IBNETDISC' "$BUILD/dev/sf_config.h" || skip "built without libibnetdisc"
	generate "$@" >net
	export IBSIM_SOCKNAME=sfabric-$$ SIM_HOST
	SIM_HOST=$(adapter gpu0001 0)
	mkfifo console
	exec {CONSOLE}<>console
	stdbuf -oL ibsim -s net <console >ibsim.log 2>&1 3>&- &
	SIMULATOR=$!
	await grep -q "@$IBSIM_SOCKNAME:ctl" /proc/net/unix
}

teardown() {
	[[ -z ${SIMULATOR:-} ]] || { kill "$SIMULATOR" && wait "$SIMULATOR"; } || true
}

await() {
	local deadline=$((SECONDS + 30))

	until "$@"; do
		kill -0 "$SIMULATOR" && ((SECONDS < deadline)) || fail "waited in vain for: $*" "$(tail ibsim.log)" || return
		sleep 0.05
	done
}

adapter() {
	sed -n "s/^Ca.*\"\(H-[0-9a-f]*\)\".*\"$1 mlx5_$2\"/\1/p" net
}

# tell COMMAND: ibsim answers in order, so its echo of a later, unknown word shows that it is done.
tell() {
	local word=zz$RANDOM

	printf '%s\n%s\n' "$1" "$word" >&"$CONSOLE"
	await grep -q "$word" ibsim.log
}

# A client of a simulator that has died waits for ever.
inside() {
	timeout 60 env PATH="$PATH:/usr/sbin" LD_PRELOAD="$SHIM" "$@"
}

sfabric() {
	inside sfabric "$@"
}

@test "the live map is the map of the dump, and of each form that ibnetdiscover prints" {
	simulate --sharp --unit 4 --pod 2 --shape director
	expected=$(fabrics net)
	assert_contains "$expected" '"pod":"pod1"'
	assert_equal "$(fabrics) $(faults)" "$expected "
	for option in --full -g -p; do
		inside ibnetdiscover $option >dump
		assert_equal "$(fabrics dump)" "$expected"
	done
}

@test "an unplugged link is a fault until it is plugged in again" {
	simulate
	expected=$(fabrics)
	tell "Unlink \"$(adapter gpu0002 3)\"[1]"
	assert_equal "$(fabrics) $(faults)" "$expected gpu0002:dead-link"
	tell "ReLink \"$(adapter gpu0002 3)\"[1]"
	assert_silent faults
}

@test "links that are narrowed or slowed are faults" {
	simulate --slow gpu0009:2 2xEDR
	inside ibportstate -D 0,1 2 width 1
	inside ibportstate -D 0,1 3 espeed 1
	run -0 sfabric scan
	assert_contains "$output" "gpu0002 slow-link: mlx5_0 runs at 50 Gb/s, not 200"
	assert_contains "$output" "gpu0003 slow-link: mlx5_0 runs at 56 Gb/s, not 200"
	assert_contains "$output" "gpu0009 slow-link: mlx5_2 runs at 50 Gb/s, not 200"
	assert_equal "$(fabrics)" "$(generate | fabrics -)"
}

@test "a switch that does not answer cannot shrink the saved map" {
	simulate --shape plain --rails 1 --unit 4
	sfabric scan -o map
	cp map good
	tell "Error \"$(sed -n 's/^Switch.*"\(S-[0-9a-f]*\)".*leaf0-2-0.*/\1/p' net)\" 100"
	run -1 sfabric scan -o map
	assert_contains "$output" "vanished: gpu[0009-0012]"
	cmp map good
}

@test "--live adds the local subnet to dumps of others" {
	simulate
	generate --name=storage --rails 2 >storage
	assert_equal "$(roles --live storage)" "ib0:compute:8 ib1:storage:2"
}

@test "progress is shown on a terminal, and only there" {
	simulate
	run -0 sfabric scan
	refute_contains "$output" "scanning from"
	run -0 python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' \
		timeout 60 env LD_PRELOAD="$SHIM" sfabric scan </dev/null
	assert_contains "$output" "scanning from ibsim0:1: 18 switches, 128 adapters"
	refute_contains "$output" "DR path"
}
