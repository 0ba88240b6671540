/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What cons_tres has answered to one call: whether it keeps the promise, and which is best. */
#ifndef SF_SELECT_ANSWER_H
#define SF_SELECT_ANSWER_H

#include "plugin/select/job_test.h"

/* Whether cons_tres has left resources in the job's record, which its next call would free. */
bool sf_answer_is_allocation(const struct sf_job_test *test, const struct sf_answer *answer);

/*
 * Takes over an answer. Returns whether it keeps the promise, if need be from a later start, and
 * then makes it test->best unless that is as good.
 */
bool sf_answer_offer(struct sf_job_test *test, struct sf_answer *answer);

/* Whether test->best is as early and as harmless as any answer could be. */
bool sf_answer_is_final(const struct sf_job_test *test);

/* Hands test->best to Slurm, and returns the call's code. */
int sf_answer_deliver(struct sf_job_test *test);

void sf_answer_free(struct sf_answer *answer);

#endif
