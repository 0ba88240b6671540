# SPDX-License-Identifier: GPL-2.0-or-later
# What every bats file shares. Tests in tests/cli say `load ../helper`.
#
#   TOP      the source tree
#   BUILD    the build directory (SFABRIC_BUILD, or build/)
#   STAGE    the staged installation, whose sfabric is first on PATH
#   CORPUS   captures of real machines, which are not part of the project
# shellcheck shell=bash

bats_require_minimum_version 1.5.0

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=${SFABRIC_BUILD:-$TOP/build}
STAGE=$BUILD/stage
CORPUS=${SFABRIC_CORPUS:-$TOP/../shared/corpus}
export TOP BUILD STAGE CORPUS
export PATH=$STAGE/bin:$PATH
export PYTHONDONTWRITEBYTECODE=1

# The caller's own job, cluster and tuning must not reach the command under test.
while read -r name; do
	unset "$name"
done < <(compgen -e | grep -E '^(SLURM|SBATCH|SALLOC|SRUN|FABRIC|NCCL|UCX|GLOO|CUDA)_')
unset name

# skip_unless_required VARIABLE REASON: skips the test, or fails it if the variable is 1.
skip_unless_required() {
	[[ ${!1:-} != 1 ]] || fail "$2, and $1=1" || return
	skip "$2"
}

need_corpus() {
	[[ -d $CORPUS ]] || skip_unless_required SFABRIC_REQUIRE_CORPUS "the corpus is not at $CORPUS"
}

need_long() {
	[[ ${SFABRIC_LONG:-} == 1 ]] || skip "runs under tests/run --long"
}

# fail MESSAGE...
fail() {
	printf '%s\n' "$@" >&2
	return 1
}

# A command that fails inside "$(...)" loses its status and gives an empty string, as a misspelt
# variable does. So only assert_empty and assert_silent let an empty string pass.
refuse_empty() {
	[[ -n $1 ]] || fail "${FUNCNAME[1]} was given an empty string, which proves nothing"
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
	refuse_empty "$2" || return
	[[ $1 == "$2" ]] || fail "expected: $2" "     got: $1"
}

# refute_equal ACTUAL OTHER
refute_equal() {
	refuse_empty "$1" && refuse_empty "$2" || return
	[[ $1 != "$2" ]] || fail "did not expect: $1"
}

# assert_empty TEXT: for the $output of a `run` whose status was checked.
assert_empty() {
	[[ -z $1 ]] || fail "expected nothing, got: $1"
}

# assert_silent COMMAND...: it succeeds, and prints nothing on standard output.
assert_silent() {
	local printed
	printed=$("$@") || fail "status $? from: $*" "$printed" || return
	assert_empty "$printed"
}

# assert_contains TEXT PART
assert_contains() {
	refuse_empty "$2" || return
	[[ $1 == *"$2"* ]] || fail "expected to find: $2" "in: $1"
}

# refute_contains TEXT PART
refute_contains() {
	refuse_empty "$1" || return
	[[ $1 != *"$2"* ]] || fail "did not expect: $2" "in: $1"
}

# assert_matches TEXT EXTENDED-REGEX
assert_matches() {
	refuse_empty "$2" || return
	[[ $1 =~ $2 ]] || fail "expected to match: $2" "got: $1"
}

# assert_every_line TEXT EXTENDED-REGEX
assert_every_line() {
	refuse_empty "$1" && refuse_empty "$2" && grep_finds_nothing "$1" --invert-match -e "$2"
}

# refute_line TEXT EXTENDED-REGEX: no line matches.
refute_line() {
	refuse_empty "$1" && grep_finds_nothing "$1" -e "$2"
}

# grep_finds_nothing TEXT GREP-ARGUMENT...: status 2, as from a bad expression, fails too.
grep_finds_nothing() {
	local found status=0
	found=$(grep -E "${@:2}" <<<"$1") || status=$?
	((status == 1)) || fail "expected nothing from grep -E ${*:2}, got:" "$found"
}
