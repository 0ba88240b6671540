# SPDX-License-Identifier: GPL-2.0-or-later
# For tests of `sfabric env` and `sfabric check` on a simulated node, which is the directory "node".
# shellcheck shell=bash disable=SC2034

HGX_RAILS=mlx5_0:1,mlx5_3:1,mlx5_4:1,mlx5_5:1,mlx5_6:1,mlx5_9:1,mlx5_10:1,mlx5_11:1

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	export HOME=$BATS_TEST_TMPDIR
}

# machine KIND|edit [PATH=VALUE...]: see tests/sim/machine.py.
machine() {
	local kind=$1 settings=("${@:2}")

	[[ $kind == edit ]] || rm -rf node
	"$TOP/tests/sim/machine.py" "$kind" node --host n1 "${settings[@]/#/--set=}"
}

# check [OPTION...]: sets STATUS, REPORT, and ALARMS to the sorted "severity:id" of all but notes.
check() {
	STATUS=0
	REPORT=$(sfabric check --json --root node "$@") || STATUS=$?
	ALARMS=$(jq -nr '[input.findings[] | select(.severity != "note") | "\(.severity):\(.id)"] |
		unique | join(" ")' <<<"$REPORT")
}

# expect ALARMS [OPTION...]: checks, and holds the alarms and the exit status to these.
expect() {
	check "${@:2}" || return
	[[ $ALARMS == "$1" ]] || fail "expected: $1" "     got: $ALARMS" "$REPORT" || return
	assert_equal "$STATUS" "$([[ $1 == *error:* ]] && echo 1 || echo 0)"
}

# message ID: of the last check's findings with that id.
message() {
	jq -r --arg id "$1" '.findings[] | select(.id == $id) | .message' <<<"$REPORT"
}

# refute_finding ID: the last check has none with that id, which the manual must know.
refute_finding() {
	grep -q "^| \`$1\` |" "$TOP/docs/findings.md" || fail "there is no finding \"$1\"" || return
	assert_silent message "$1"
}

# variable NAME [OPTION...]: what `sfabric env` gives it, or nothing if that fails.
variable() {
	local variables
	variables=$(sfabric env --root node "${@:2}") || return
	sed -n "s/^$1=//p" <<<"$variables"
}

# refute_variable NAME [OPTION...]: `sfabric env` sets others, but not this one, which the manual
# or ./fabric.conf must know.
refute_variable() {
	local variables
	grep -qsE "^(\| \`$1\` |SetEnv=$1=)" "$TOP/docs/environment.md" fabric.conf ||
		fail "nothing could set $1" || return
	variables=$(sfabric env --root node "${@:2}") || return
	refute_line "$variables" "^$1="
}
