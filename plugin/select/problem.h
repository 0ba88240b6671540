/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A job's record as a problem for the core. */
#ifndef SF_SELECT_PROBLEM_H
#define SF_SELECT_PROBLEM_H

#include "plugin/slurm/cache.h"
#include "plugin/slurm/offers.h"

/*
 * Sets a problem's cluster, shape and `component`, and its request with `auto` resolved and
 * unusable parts dropped. Returns where the request came from, or SF_ORIGIN_NONE if we leave the
 * job alone.
 */
enum sf_origin sf_problem_from_job(const struct sf_cache *cache, const job_record_t *record,
                                   struct sf_job *job, struct sf_problem *problem);

#endif
