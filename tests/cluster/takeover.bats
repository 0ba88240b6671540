#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
# A backup controller takes over while jobs run and wait, with or without a fabric.conf of its own.

load helper
load placement

setup_file() { :; }

# The controller in charge may be the backup, which sandbox_teardown does not ask for.
teardown() {
	[[ -n ${BATS_TEST_COMPLETED:-}${BATS_TEST_SKIPPED:-} ]] || { show_logs && tail -n 25 "$SANDBOX/log/backup.log"; }
}

# site_with_backup FABRIC.CONF-LINE...: a01 and b01 are busy, so each fabric has one free node.
site_with_backup() {
	printf '%s\n' "$@" >fabric.conf
	sandbox_up --backup --nodes 'a[01-02],b[01-02]' --fabric-conf fabric.conf
	BLOCKER=$(start --fabric=none -w a01,b01 --exclusive)
}

backup_lacks_fabric_conf() {
	sandbox stop backup
	rm "$SANDBOX/etc-backup/fabric.conf"
	sandbox start backup
}

# backup_took_over TIMES
backup_took_over() {
	assert_equal "$(grep -c 'Running as primary controller' "$SANDBOX/log/backup.log")" "$1"
}

take_over() {
	scontrol takeover
	wait_until backup_took_over 1
	sandbox stop slurmctld
	wait_for_slurmds
}

# Stock Slurm would start both jobs at once, across the two fabrics.
queue_jobs() {
	BY_DEFAULT=$(submit -N2 --gpus-per-node=8 -x b01 --wrap 'srun printenv NCCL_IB_HCA')
	ASKED=$(submit --fabric=ib -N2 --gpus-per-node=8 -x b01 --wrap 'srun printenv NCCL_IB_HCA')
	waits_with "$BY_DEFAULT" 'fabric: '
}

queued_jobs_keep_their_requests() {
	local job

	# This one comes last in the queue, so the scheduler has looked at the others when it runs.
	run_job --fabric=none -w b02 --time=1 --wrap true
	job_is "$BY_DEFAULT,$ASKED" PENDING
	job_is "$BLOCKER" RUNNING
	refused 'this request is the default' -N3 --gpus-per-node=8

	end "$BLOCKER"
	for job in "$BY_DEFAULT" "$ASKED"; do
		wait_for_state "$job" COMPLETED
		assert_equal "$(job_field "$job" nodelist)" 'a[01-02]'
		assert_contains "$(<"slurm-$job.out")" '=mlx5_0:1,'
	done
}

@test "a backup with fabric.conf keeps the queued jobs' requests when the primary stops" {
	site_with_backup DefaultRequest=ib-nvlink
	queue_jobs
	sandbox stop slurmctld
	wait_until backup_took_over 1
	wait_for_slurmds
	queued_jobs_keep_their_requests
}

# Slurm takes 30 s to hand back. The backup's process, with our plugins in it, lives through all of this.
@test "a backup keeps the queued jobs' requests when it hands control back, and takes over again" {
	need_long
	site_with_backup DefaultRequest=ib-nvlink
	queue_jobs
	take_over
	sandbox start slurmctld
	refused 'this request is the default' -N3 --gpus-per-node=8
	scontrol takeover
	wait_until backup_took_over 2
	# A slurmctld asks all nodes to register only the first time that it is in charge.
	sandbox restart slurmd
	wait_for_slurmds
	queued_jobs_keep_their_requests
}

@test "a backup without fabric.conf keeps the default request" {
	site_with_backup DefaultRequest=ib-nvlink
	backup_lacks_fabric_conf
	queue_jobs
	take_over
	queued_jobs_keep_their_requests
}

@test "a backup without fabric.conf keeps report-only mode" {
	site_with_backup Mode=report
	backup_lacks_fabric_conf
	take_over
	job=$(hold --fabric=ib -w a02,b02)
	runs_on "$job" a02,b02
	grep -q 'fabric: report: ' "$SANDBOX/log/backup.log"
}
