#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# A site with slurmdbd: the limits of a QOS, preemption by QOS, and what sacct keeps.

load helper
load placement

WHOLE=(--gpus-per-node=8 --exclusive)

# add_qos NAME SETTING...
add_qos() {
	sacctmgr --immediate add qos "$@"
	sacctmgr --immediate modify user "$(id -un)" set "qos+=$1"
	wait_until sbatch --test-only --qos="$1" --wrap true
}

setup_file() {
	sandbox_up --accounting --nodes 'a[01-08],b[01-02]' --conf AccountingStorageEnforce=limits,qos \
		--conf PreemptType=preempt/qos --conf PreemptMode=REQUEUE \
		--conf PriorityType=priority/multifactor --conf PriorityWeightQOS=1000
	((EUID == 0)) || sacctmgr --immediate add user "$(id -un)" account=root
	add_qos sixteen-gpus GrpTRES=gres/gpu=16
	add_qos five-nodes GrpTRES=node=5
	add_qos three-nodes MaxTRESPerJob=node=3
	add_qos denying MaxTRESPerJob=node=3 Flags=DenyOnLimit
	add_qos scavenger Priority=1 PreemptMode=cancel
	add_qos production Priority=100 PreemptMode=requeue
	add_qos urgent Priority=1000 Preempt=scavenger,production
}

# recorded JOB FIELDS EXTENDED-REGEX: for wait_until. sacct gives a line for each launch.
recorded() {
	assert_matches "$(sacct --allocations --duplicates --noheader --parsable2 -j "$1" -o "$2")" "$3"
}

@test "GrpTRES holds a job back, which keeps its request until the limit lets it start" {
	first=$(start --qos=sixteen-gpus --fabric=ib-nvlink -w a01,a02 "${WHOLE[@]}")
	occupy 'a[03-07],b01'
	second=$(hold --qos=sixteen-gpus --fabric=ib-nvlink -N2 -x a02 "${WHOLE[@]}")
	third=$(hold --qos=sixteen-gpus --fabric=ib-nvlink -w a08 "${WHOLE[@]}")
	wait_until job_field_matches "$third" reason QOSGrpGRES
	end "$third"
	job_is "$second" PENDING
	end "$first"
	runs_on "$second" 'a\[01,08\]'
}

@test "GrpTRES caps a range of nodes, inside one fabric" {
	occupy 'a[01-02]'
	job=$(hold --qos=five-nodes --fabric=ib-nvlink -N2-8 "${WHOLE[@]}")
	runs_on "$job" 'a[^b]*'
	assert_equal "$(job_field "$job" numnodes)" 5
}

@test "MaxTRESPerJob caps a range of nodes, inside one fabric" {
	occupy 'a[01-04]'
	for range in 2-8 3-4; do
		job=$(hold --qos=three-nodes --fabric=ib-nvlink -N "$range" "${WHOLE[@]}")
		runs_on "$job" 'a[^b]*'
		assert_equal "$(job_field "$job" numnodes)" 3
		end "$job"
	done
}

@test "a job that needs more nodes than MaxTRESPerJob allows waits for that reason" {
	job=$(hold --qos=three-nodes --fabric=ib-nvlink -N4-6 "${WHOLE[@]}")
	wait_until job_field_matches "$job" reason QOSMaxNodePerJobLimit
	job_is "$job" PENDING
}

@test "explain does not call a job free that a limit of its QOS would hold back" {
	run -1 sfabric explain -- --qos=denying --fabric=ib-nvlink -N6 "${WHOLE[@]}"
	assert_contains "$output" 'refused: Slurm would not start it'
	run -0 sfabric explain -- --qos=three-nodes --fabric=ib-nvlink -N6 "${WHOLE[@]}"
	assert_contains "$output" 'it may wait all the same, for a limit of its QOS or account'
	refute_contains "$output" 'free now'
	start --qos=sixteen-gpus -w a01,a02 "${WHOLE[@]}"
	run -0 sfabric explain -- --qos=sixteen-gpus --fabric=ib-nvlink -N2 "${WHOLE[@]}"
	assert_contains "$output" 'it may wait all the same, for a limit of its QOS or account'
	refute_contains "$output" 'free now'
}

# A production run on six nodes, and a scavenger on each of the other two of their fabric.
fill_the_fabric() {
	occupy 'b[01-02]'
	RUN=$(start --qos=production -w 'a[01-06]' "${WHOLE[@]}")
	SCAVENGERS=$(start --qos=scavenger -w a07 "${WHOLE[@]}"),$(start --qos=scavenger -w a08 "${WHOLE[@]}")
}

# preempts_scavengers COUNT REQUEST: an urgent job of so many nodes ends as many scavengers.
preempts_scavengers() {
	local job

	fill_the_fabric
	job=$(hold --qos=urgent --fabric="$2" -N "$1" "${WHOLE[@]}")
	runs_on "$job" 'a07|a08|a\[07-08\]'
	assert_equal "$(job_field "$RUN" state) $(job_field "$RUN" restartcnt)" 'RUNNING 0'
	assert_equal "$(job_field "$SCAVENGERS" state | grep -cx PREEMPTED)" "$1"
}

@test "without a request, an urgent job takes the scavengers' nodes" {
	preempts_scavengers 2 none
}

@test "an urgent job of two nodes takes both scavengers' nodes, not the large run's" {
	preempts_scavengers 2 ib-nvlink
}

@test "an urgent job of one node takes one scavenger's node" {
	preempts_scavengers 1 auto
}

@test "an urgent job passes over scavengers whose nodes would break its promise" {
	occupy 'a[03-07],b01'
	run=$(start --qos=production -w 'a[01-02]' "${WHOLE[@]}")
	start --qos=scavenger -w a08 "${WHOLE[@]}"
	elsewhere=$(start --qos=scavenger -w b02 "${WHOLE[@]}")
	runs_on "$(hold --qos=urgent --fabric=ib-nvlink -N2 "${WHOLE[@]}")" 'a[^b]*'
	assert_equal "$(job_field "$run" restartcnt)" 1
	job_is "$elsewhere" RUNNING
}

@test "sacct keeps a job's GPUs, and the fault that ended it" {
	sandbox hardware b02 ports.mlx5_3.state=DOWN
	run_job --fabric=ib-nvlink -w 'b[01-02]' "${WHOLE[@]}" --no-requeue --wrap true
	heal b02
	wait_until recorded "$JOB" alloctres,admincomment 'gres/gpu=16.*b02: mlx5_3:1 is down'
}
