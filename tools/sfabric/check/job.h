/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a fault at launch does to a job and its node, through Slurm's public API. */
#ifndef SF_CHECK_JOB_H
#define SF_CHECK_JOB_H

#include "plugin/core/verdict.h"

/*
 * Requeues the job if its verdict allows and Slurm can, and otherwise ends it. `errors` are lines
 * for its owner. `verdict` may be NULL. Does nothing if another node has acted already.
 */
int sf_job_stop(uint32_t job_id, const struct sf_verdict *verdict, const char *errors,
                struct sf_error *error);

/* Whether a fault at launch ended the run before this one, and which. */
bool sf_job_last_fault(uint32_t job_id, int restarts, struct sf_error *fault);

/*
 * Waits, for at most `seconds`, until the prologs of a heterogeneous job's other components have
 * run. PrologFlags=DeferBatch holds the script back for the first component's only.
 */
void sf_job_await_components(uint32_t leader_id, int seconds);

int sf_job_drain_node(const char *node, const char *errors, struct sf_error *error);

/* Kills the tasks of one of the caller's own steps. */
int sf_job_end_step(uint32_t job_id, uint32_t step_id, struct sf_error *error);

#endif
