/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding one fabric, pod, unit or NVLink domain with room for all of a heterogeneous job. */
#ifndef SF_SELECT_HET_PLAN_H
#define SF_SELECT_HET_PLAN_H

#include "plugin/select/job_test.h"

/* What a node's place bounds for the other components of a job with this request. */
struct sf_scope sf_het_scope_of(const struct sf_request *request, const struct sf_node *node);

/*
 * The scope that first has room for these components: now for a run-now test, and at any time for a
 * plan. Sets the job's comment if none has room now.
 */
bool sf_het_plan(struct sf_job_test *test, job_record_t *const *records, int count,
                 struct sf_scope *scope);

#endif
