# SPDX-License-Identifier: GPL-2.0-or-later
# Random jobs and faults, judged by an oracle that shares nothing with the plugins.
load helper

setup_file() {
	sandbox_up --conf MinJobAge=2
}

churn() {
	"$BATS_TEST_DIRNAME/churn.py" "$@"
}

@test "150 mixed jobs keep their promises and never wait needlessly, while ports fail and heal" {
	run -0 churn --jobs 150 --seed 1
	assert_matches "$output" '[0-9] faults, .* refused, .* rightful waits, 1[0-9]{2} started'
}

@test "5,000 mixed jobs keep their promises and never wait needlessly" {
	need_long
	run -0 churn --jobs 5000 --seed 2
	assert_contains "$output" '5000 submitted'
}

@test "the oracle faults stock Slurm's placement of the same jobs" {
	run -1 churn --jobs 150 --seed 1 --stock
	assert_contains "$output" 'VIOLATION, broken promise'
}

@test "the oracle faults a job that waits beside free nodes" {
	scontrol update PartitionName=gpu State=DOWN
	run churn --jobs 10 --seed 1 --patience 1
	scontrol update PartitionName=gpu State=UP
	assert_equal "$status" 1
	assert_contains "$output" 'VIOLATION, needless wait'
}
