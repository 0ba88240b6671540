# SPDX-License-Identifier: GPL-2.0-or-later
# For tests of the controller's plugins, after `load helper`.
# shellcheck shell=bash

# A job's nodes come free one by one. Slurm is to wait for them all, so that one choice is the best.
SANDBOX_OPTIONS+=(--conf CompleteWait=30)

# hold SBATCH-ARGUMENT...: submits a job that runs until it is cancelled, and prints its id.
hold() {
	submit --output=/dev/null "$@" --wrap 'sleep infinity' 2>/dev/null
}

# start SBATCH-ARGUMENT...: the same, and waits until it runs.
start() {
	local job
	job=$(hold "$@") && wait_for_state "$job" RUNNING && echo "$job"
}

# runs_on JOB EXTENDED-REGEX: waits until the job runs, and matches all of its node list.
runs_on() {
	wait_for_state "$1" RUNNING && assert_matches "$(job_field "$1" nodelist)" "^($2)\$"
}

# waits_with JOB EXTENDED-REGEX: waits for that comment, which only a pending job has.
waits_with() {
	wait_until job_field_matches "$1" system_comment "$2" && job_is "$1" PENDING
}

# gpus_of JOB: the GRES indexes on each of its nodes, such as "0,2".
gpus_of() {
	refuse_empty "$1" || return
	scontrol --details show job "$1" | sed -n 's/.*Nodes=.*(IDX:\([-0-9,]*\)).*/\1/p' | xargs
}

# refused TEXT SBATCH-ARGUMENT...
refused() {
	local said

	! said=$(sbatch "${@:2}" --wrap true 2>&1) || fail "accepted: ${*:2}" || return
	assert_contains "$said" "$1"
}

# end JOB...: cancels, and waits until the nodes are free again.
end() {
	local job

	scancel "$@"
	for job; do
		wait_for_state "$job" CANCELLED || return
	done
}

# site LINE...: replaces fabric.conf, and waits until a controller with our plugins has read it.
site() {
	local conf=$SANDBOX/etc/fabric.conf before

	[[ ! -s $conf || $(<"$conf") != "$(printf '%s\n' "$@")" ]] || return 0
	before=$(conf_readings)
	printf '%s\n' "$@" >"$conf.new"
	mv "$conf.new" "$conf"
	grep -q '^SelectType=.*fabric' "$SANDBOX/etc/slurm.conf" || return 0
	sandbox pid slurmctld >/dev/null || return 0
	wait_until conf_read_since "$before"
}

# The controller logs each new fabric.conf once, good or bad.
conf_readings() {
	grep -cE 'fabric: (read )?/[^ ]*/fabric\.conf:( Mode=|[0-9])' "$SANDBOX/log/slurmctld.log" || true
}

conf_read_since() {
	(($(conf_readings) > $1))
}

# break_port NODES DEVICE, and heal NODES: the change, and the health check that reports it.
break_port() {
	sandbox hardware "$1" "ports.$2.state=DOWN" && sandbox publish "$1"
}

heal() {
	sandbox hardware --reset "$1" && sandbox publish "$1"
}

controller_logged() {
	grep -qE "$1" "$SANDBOX/log/slurmctld.log"
}
