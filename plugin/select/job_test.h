/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One call of select_p_job_test for a job that we place. */
#ifndef SF_SELECT_JOB_TEST_H
#define SF_SELECT_JOB_TEST_H

#include "plugin/select/answer.h"
#include "plugin/select/stock.h"
#include "plugin/slurm/cache.h"
#include "plugin/slurm/offers.h"

struct sf_trial {
    const struct sf_call *call;
    const struct sf_cache *cache;
    struct sf_job job;
    struct sf_offers offers;
    struct sf_candidates candidates;
    struct sf_problem problem;
    struct sf_budget budget;
    int offered; /* how many nodes Slurm offers */
    time_t now;
    time_t from; /* the earliest start that Slurm asks about */

    /* wait=: until `deadline`, nothing wider than `ideal` will do. */
    bool holding_out;
    time_t deadline;
    struct sf_spread ideal;

    /* The best that cons_tres could possibly answer, going by the core. */
    time_t soonest;
    bool may_be_free; /* at `from`, with no job preempted */

    struct sf_answer best; /* of its answers that keep the promise */
    int failure;           /* its code when it last refused */
    bool asked_as_stock;   /* it has had the very call that stock Slurm would make */

    /* What cons_tres changes in the job's record even when it fails. */
    uint64_t saved_memory;
    time_t saved_start;
};

/*
 * Sets a problem's cluster, shape and `component`, and its request with `auto` resolved and
 * unusable parts dropped. Returns where the request came from, or SF_ORIGIN_NONE if we leave the
 * job alone.
 */
enum sf_origin sf_trial_pose(const struct sf_cache *cache, const job_record_t *record,
                             struct sf_job *job, struct sf_problem *problem);

/* Allocates or plans the job, as the call's mode asks, and returns Slurm's code. */
int sf_schedule(struct sf_trial *trial);

/*
 * For when cons_tres does not agree with the core: lets it choose, until no answer could be better
 * than trial->best.
 */
void sf_fall_back(struct sf_trial *trial);

/*
 * Bounds the problem to where all components of the heterogeneous job can go. False, with the job's
 * comment set, if there is no such place.
 */
bool sf_het_bound(struct sf_trial *trial);
/* The bound that components which already run impose; all zero if none does. */
struct sf_scope sf_het_running_scope(const struct sf_problem *problem, const job_record_t *record);
/* The nodes of all components. */
int sf_het_count_nodes(const job_record_t *record, int own);

#endif
