/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeping the components of a heterogeneous job together. */
#ifndef SF_SELECT_HET_H
#define SF_SELECT_HET_H

#include "plugin/select/job_test.h"

/*
 * Bounds the problem to where all components of the heterogeneous job can go. False, with the job's
 * comment set, if there is no such place.
 */
bool sf_het_bound(struct sf_job_test *test);
/* The bound that components which already run impose; all zero if none does. */
struct sf_scope sf_het_running_scope(const struct sf_problem *problem, const job_record_t *record);
/* The nodes of all components. */
int sf_het_count_nodes(const job_record_t *record, int own);

#endif
