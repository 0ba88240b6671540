/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One call of select_p_job_test for a job that we place. */
#ifndef SF_TRIAL_H
#define SF_TRIAL_H

#include "plugin/slurm/offers.h"
#include "plugin/slurm/stock.h"
#include "plugin/slurm/view.h"

struct sf_trial {
    const struct sf_call *call;
    const struct sf_view *view;
    struct sf_job job;
    struct sf_offers offers;
    struct sf_problem problem;
    time_t now;

    /* wait=: until `deadline`, nothing wider than `ideal` will do. */
    bool holding_out;
    time_t deadline;
    struct sf_spread ideal;

    /* What cons_tres changes in the job's record even when it fails. */
    uint64_t saved_memory;
    time_t saved_start;
};

/*
 * Sets a problem's cluster, shape and `component`, and its request with `auto` resolved and
 * unusable parts dropped. Returns where the request came from, or SF_ORIGIN_NONE if we leave the
 * job alone.
 */
enum sf_origin sf_trial_pose(const struct sf_view *view, const job_record_t *record,
                             struct sf_job *job, struct sf_problem *problem);

/*
 * Has cons_tres allocate, or plan, exactly the nodes of a placement; failing that, any that keep
 * the promise. Returns Slurm's code. On success the call's bitmap holds the nodes.
 */
int sf_attempt_placement(struct sf_trial *trial, const struct sf_placement *placement,
                         bool preempt);

/* The same for a job without a promise: these nodes or an error, and the bitmap kept for a retry.
 */
int sf_attempt_steered(struct sf_trial *trial, const struct sf_placement *placement);

int sf_run_now(struct sf_trial *trial);
int sf_will_run(struct sf_trial *trial);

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
