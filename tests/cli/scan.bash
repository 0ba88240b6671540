# SPDX-License-Identifier: GPL-2.0-or-later
# What the tests of scan and export share.
# shellcheck shell=bash

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	# A slurm.conf that does not exist, so that the machine's own is never found.
	export SLURM_CONF=$BATS_TEST_TMPDIR/no-slurm.conf
}

# generate OPTION...: prints a dump; by default gpu[0001-0016], 8 rails, two units.
generate() {
	"$TOP/tests/sim/fabric.py" "$@"
}

# query EXPRESSION: prints a Python expression of `m`, the JSON on standard input.
query() {
	python3 -c 'import json, sys; m = json.load(sys.stdin); print(eval(sys.argv[1]))' "$1"
}

# scanned FILTER SCAN-ARGUMENT...: a failure prints what no other call does, so it equals nothing.
scanned() {
	local json

	json=$(sfabric scan --json "${@:2}") && jq -r "$1" <<<"$json" || echo "scan-$BASHPID-failed"
}

# fabrics SCAN-ARGUMENT...: everything in the map that a fault must not change.
fabrics() {
	scanned '.fabrics[] | (del(.units), .units[]) | tojson' "$@"
}

# faults SCAN-ARGUMENT...: NODE:KIND words.
faults() {
	scanned '[.faults[] | .node + ":" + .kind] | join(" ")' "$@"
}

# units SCAN-ARGUMENT...: POD UNIT NODES, one compute unit a line.
units() {
	local report
	report=$(sfabric scan "$@") || return
	awk '/^  / && $3 ~ /^[0-9]+$/ { print $1, $2, $4 }' <<<"$report"
}

# roles SCAN-ARGUMENT...: NAME:ROLE:RAILS words.
roles() {
	scanned '[.fabrics[] | "\(.name):\(.role):\(.rails)"] | join(" ")' "$@"
}

# refused PART COMMAND...: the command exits with 2 and says PART.
refused() {
	local said status=0

	said=$("${@:2}" 2>&1) || status=$?
	assert_contains "$said" "$1" && assert_equal "$status" 2
}
