# SPDX-License-Identifier: GPL-2.0-or-later
# What a submission may hold: any sizes, `auto` before the facts are in, components without a request.

load helper
load placement

setup_file() { sandbox_up --nodes 'a[01-03],b[01-02],e[01-02]'; }

teardown() {
	site ''
	sandbox_teardown
}

# oversize REQUEST NODES TASKS-PER-NODE CPUS-PER-TASK GPUS-PER-TASK: through the API, as sbatch checks these.
oversize() {
	printf 'oversize\t%s\t0\tshared\t%s\t1\t%s\t%s\t%s\n' "$2" "$1" "${@:3}" |
		sandbox run "$BUILD/dev/tests/sim/slurm_client"
}

@test "sizes past the limits are refused by name, and no size harms the controller" {
	run -0 oversize auto,reshape 65536 32768 1000 4
	assert_contains "$output" 'a job with a request may have at most 16777216 tasks'
	refused 'a job with a request may have at most 65536 nodes' --fabric=ib -N70000
	refused 'a job with a request may have at most 2097152 GPUs' --fabric=ib --gpus=3000000
	for sizes in '7 65533 65533 32' '1 65533 1 4294967296' '4294967293 1 1 1' '2 32768 32768 0'; do
		# shellcheck disable=SC2086
		run -0 oversize auto,reshape $sizes
	done
	scontrol ping
}

@test "a heterogeneous job whose first component has no request is accepted and placed" {
	job=$(hold -N1 -w e01 : --fabric=ib -N3 --exclusive)
	wait_for_state "$job" RUNNING
	assert_equal "$(job_field "$job" nodelist | sort | xargs)" 'a[01-03] e01'
}

@test "auto says so when it has nothing to promise, as the site's default too" {
	site DefaultRequest=auto
	run -0 sbatch -w 'e[01-02]' --wrap true
	assert_contains "$output" "the site's default, auto, is none for this job"
	assert_contains "$output" 'nothing is promised: partition gpu has no fast path'
	run -0 sbatch -w e01 --wrap true
	refute_contains "$output" fabric
}

@test "auto waits for a node's facts, but not for those of a node that is down" {
	scontrol update NodeName=a03 Extra=none
	job=$(hold --fabric=auto -N3 --exclusive)
	waits_with "$job" 'a03 has published no facts'
	sandbox publish a03
	runs_on "$job" 'a\[01-03\]'
	end "$job"
	scontrol update NodeName=a03 Extra=none State=DRAIN Reason=repair
	run -0 sbatch --fabric=auto -N3 --wrap true
	assert_contains "$output" 'auto is none for this job'
	scontrol update NodeName=a03 State=RESUME
	sandbox publish a03
}

@test "auto waits for the map, and does not run across two fabrics meanwhile" {
	blocker=$(occupy 'a[02-03],b02,e[01-02]')
	mv "$SANDBOX/state/fabric.map" .
	sandbox restart slurmctld
	run -0 sbatch --parsable --fabric=auto -N2 --wrap true
	assert_contains "$output" 'the job will wait for facts that are missing'
	job=${lines[-1]}
	waits_with "$job" 'is not in the fabric map'
	mv fabric.map "$SANDBOX/state"
	waits_with "$job" 'the most free is 1'
	end "$blocker"
	wait_for_end "$job"
	assert_matches "$(job_field "$job" nodelist)" '^(a|b)\[[-0-9,]*\]$'
}

@test "under PrivateData=nodes, explain lists the nodes only to operators" {
	need_other_user
	sandbox conf PrivateData=nodes
	sandbox restart slurmctld
	wait_for_slurmds
	run -0 as_user nobody sfabric explain -- --fabric=ib -N2
	refute_contains "$output" 'e[01-02]'
	run -0 sfabric explain -- --fabric=ib -N2
	assert_contains "$output" 'e[01-02]: each has no InfiniBand'
}
