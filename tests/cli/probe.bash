# SPDX-License-Identifier: GPL-2.0-or-later
# What the tests of `sfabric probe` share.
# shellcheck shell=bash

setup() {
	cd "$BATS_TEST_TMPDIR" || return
}

# machine KIND [PATH=VALUE...]: writes ./m afresh, and probes it.
machine() {
	local settings=("${@:2}")

	rm -rf m
	"$TOP/tests/sim/machine.py" "$1" m "${settings[@]/#/--set=}" && probe --root m
}

# extend KIND PYTHON: the same, with statements that change `spec` through machine.py's functions.
extend() {
	rm -rf m
	PYTHONPATH=$TOP/tests/sim python3 -c "from machine import *
spec = preset('$1', 'node1', 1)
$2
write(spec, Path('m'))" && probe --root m
}

# probe ARGUMENT...: keeps the facts for `fact`.
probe() {
	sfabric probe --json "$@" >facts.json
}

# fact JQ-FILTER EXPECTED
fact() {
	local value
	value=$(jq -ncr "input | $1" facts.json) || return
	[[ $value == "$2" ]] || fail "$1" "expected: $2" "     got: $value"
}

# unknown KEY: the facts have that key, as null. A misspelt key would read as null too.
unknown() {
	fact "[has(\"$1\"), .$1]" '[true,null]'
}

# compute_ports NAMES, dead_rails NAMES: comma-separated, without the usual ":1".
compute_ports() {
	fact '[.ports[] | select(.compute).name | rtrimstr(":1")] | join(",")' "$1"
}

dead_rails() {
	fact '[.ports[] | select(.dead_rail).name | rtrimstr(":1")] | join(",")' "$1"
}

# reason PORT PART
reason() {
	assert_contains "$(jq -r --arg name "$1" '.ports[] | select(.name == $name).reason' facts.json)" "$2"
}

# refused PART ARGUMENT...
refused() {
	run -2 sfabric probe "${@:2}"
	# shellcheck disable=SC2154
	assert_contains "$output" "$1"
}
