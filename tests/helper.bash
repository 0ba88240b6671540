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

need_corpus() {
	[[ -d $CORPUS ]] || skip "the corpus is not at $CORPUS"
}

need_long() {
	[[ ${SFABRIC_LONG:-} == 1 ]] || skip "runs under tests/run --long"
}

# fail MESSAGE...
fail() {
	printf '%s\n' "$@" >&2
	return 1
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
	[[ $1 == "$2" ]] || fail "expected: $2" "     got: $1"
}

# assert_contains TEXT PART
assert_contains() {
	[[ $1 == *"$2"* ]] || fail "expected to find: $2" "in: $1"
}

# refute_contains TEXT PART
refute_contains() {
	[[ $1 != *"$2"* ]] || fail "did not expect: $2" "in: $1"
}

# assert_matches TEXT EXTENDED-REGEX
assert_matches() {
	[[ $1 =~ $2 ]] || fail "expected to match: $2" "got: $1"
}
