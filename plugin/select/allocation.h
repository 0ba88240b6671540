/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What cons_tres has selected for a job, held against its promise. */
#ifndef SF_SELECT_ALLOCATION_H
#define SF_SELECT_ALLOCATION_H

#include "plugin/core/place/place.h"
#include "plugin/slurm/internal.h"

/* Whether the nodes and GPUs in the job's record keep the problem's request. If not, says why. */
bool sf_selection_keeps(const struct sf_problem *problem, const job_record_t *record,
                        struct sf_error *why);

/* select_p_job_begin. */
int sf_select_job_begin(job_record_t *record);
/* Whether select_p_job_expand may add nodes to the job. */
bool sf_select_may_expand(job_record_t *record);

#endif
