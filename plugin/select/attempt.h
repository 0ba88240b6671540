/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The ways of calling cons_tres. Each is charged to the test's budget, offers its answer to
 * sf_answer_offer, and returns whether that keeps the promise. With `preempt`, cons_tres gets all
 * of Slurm's candidates.
 */
#ifndef SF_SELECT_ATTEMPT_H
#define SF_SELECT_ATTEMPT_H

#include "plugin/select/answer.h"

/* Exactly the nodes of a placement, which the core has found to be free from `start` on. */
bool sf_attempt_exact(struct sf_job_test *test, const struct sf_placement *placement, time_t start,
                      bool preempt);

/* The same at once, after the candidates whose numbers are set in `evicted` have gone. */
bool sf_attempt_evicting(struct sf_job_test *test, const struct sf_placement *placement,
                         const bool *evicted);

/* Any of these nodes; with `alone`, any one of them. */
bool sf_attempt_among(struct sf_job_test *test, const int *nodes, int count, bool alone,
                      bool preempt);

/* The very call that stock Slurm would make. */
bool sf_attempt_as_stock(struct sf_job_test *test);

/* For a job without a promise: exactly these nodes, and GPUs of one group if that can be had. */
bool sf_attempt_steered(struct sf_job_test *test, const struct sf_placement *placement);

/* What a call with so many nodes costs, in the budget's steps. */
int64_t sf_attempt_steps(const struct sf_job_test *test, int count, bool preempt);

#endif
