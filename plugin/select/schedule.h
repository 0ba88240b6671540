/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Starting a job now, or finding when it can start. */
#ifndef SF_SELECT_SCHEDULE_H
#define SF_SELECT_SCHEDULE_H

#include "plugin/select/job_test.h"

/* Allocates or plans the job, as the call's mode asks, and returns Slurm's code. */
int sf_schedule(struct sf_job_test *test);

#endif
