/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Starting or planning a job: on free nodes, else by preemption, else later. The core chooses and
 * cons_tres confirms. Where that leaves room for a better answer, fallback.c looks for it.
 */
#include "plugin/select/schedule.h"

#include <stdlib.h>

#include "plugin/core/place/admit.h"
#include "plugin/core/place/preempt.h"
#include "plugin/core/place/shape.h"
#include "plugin/select/attempt.h"
#include "plugin/select/fallback.h"

static void say_waiting(struct sf_trial *trial)
{
    struct sf_text text = {0};

    sf_judge_waiting(&trial->problem, &text);
    sf_job_comment(trial->call->job, sf_text_get(&text));
    sf_text_free(&text);
}

static void say_holding_out(struct sf_trial *trial, const struct sf_spread *free_now)
{
    struct sf_text text = {0};
    struct tm when;
    char clock[32];

    strftime(clock, sizeof(clock), "%H:%M:%S", localtime_r(&trial->deadline, &when));
    sf_text_printf(&text, "holds out until %s for ", clock);
    sf_spread_format(&trial->ideal, free_now, &text);
    sf_text_puts(&text, "; the tightest free now is ");
    sf_spread_format(free_now, &trial->ideal, &text);
    sf_job_comment(trial->call->job, sf_text_get(&text));
    sf_text_free(&text);
}

static bool is_too_wide(const struct sf_trial *trial, const struct sf_placement *placement)
{
    return trial->holding_out && sf_spread_wider(&placement->spread, &trial->ideal);
}

/* For when the core finds nothing on the current offers: whether cons_tres still might. */
static bool may_fit_anyway(const struct sf_trial *trial)
{
    struct sf_problem least = trial->problem;

    if (trial->budget.cut)
        return true;
    least.shape = sf_shape_least(&least.shape);
    return sf_shape_may_need_less(&trial->problem.shape) && sf_place_choose(&least, NULL) != 0;
}

static bool is_all_idle(const struct sf_trial *trial, const struct sf_placement *placement)
{
    for (int i = 0; i < placement->node_count; i++)
        if (!trial->offers.current[placement->nodes[i]].idle)
            return false;
    return true;
}

/* Most of what the core cannot see comes from the other jobs on a node. */
static void try_idle_nodes(struct sf_trial *trial)
{
    struct sf_placement placement;

    sf_offers_keep_idle(&trial->offers);
    if (sf_place_choose(&trial->problem, &placement) > 0 && !is_too_wide(trial, &placement) &&
        is_all_idle(trial, &placement))
        sf_attempt_exact(trial, &placement, trial->from, false);
    sf_placement_free(&placement);
}

/* Returns whether the core sees free nodes that the job would take. */
static bool try_free_nodes(struct sf_trial *trial)
{
    /* A job behind others in the queue gets no run-now test, so a plan writes its comment too. */
    bool comments = trial->from == trial->now;
    struct sf_placement placement;
    int found = sf_place_choose(&trial->problem, &placement);
    bool taken = found > 0 && !is_too_wide(trial, &placement);

    if (comments && found == 0)
        say_waiting(trial);
    if (comments && found > 0 && !taken)
        say_holding_out(trial, &placement.spread);
    trial->may_be_free = taken || (found == 0 && may_fit_anyway(trial));
    if (trial->may_be_free)
        trial->soonest = trial->from;
    if (taken) {
        sf_attempt_exact(trial, &placement, trial->from, false);
        if (!sf_answer_is_final(trial) && !is_all_idle(trial, &placement))
            try_idle_nodes(trial);
        /* Where jobs take turns, preemption suspends them and frees nothing that the core counts.
         */
        if (!sf_answer_is_final(trial) && trial->offers.shares_cores && trial->call->preemptable)
            sf_attempt_exact(trial, &placement, trial->from, true);
    }
    sf_placement_free(&placement);
    return taken;
}

/* Returns whether the core sees a way to start the job by preemption. */
static bool try_preemption(struct sf_trial *trial)
{
    int count = trial->candidates.count;
    bool *evicted = calloc((size_t)count + 1, sizeof(bool));
    struct sf_placement placement = {0};
    bool taken = false;

    if (!evicted || !sf_offers_at(&trial->offers, trial->from, true))
        goto done;

    struct sf_future future = sf_offers_future(&trial->offers);
    int found = sf_preempt_choose(&future, &trial->problem, trial->offers.current, trial->from,
                                  count, evicted, &placement);

    taken = found > 0 && !is_too_wide(trial, &placement);
    if (taken || (found == 0 && may_fit_anyway(trial)))
        trial->soonest = trial->from;
    if (taken)
        sf_attempt_evicting(trial, &placement, evicted);
done:
    sf_placement_free(&placement);
    free(evicted);
    return taken;
}

/* The first time with a placement that the job will take, and that placement. */
static bool find_later(struct sf_trial *trial, time_t *start, struct sf_placement *placement)
{
    const struct sf_future future = sf_offers_future(&trial->offers);
    const struct sf_problem *problem = &trial->problem;
    struct sf_offer *offers = trial->offers.current;
    time_t from = trial->from;

    if (trial->holding_out) {
        if (sf_future_earliest_within(&future, problem, offers, from, trial->deadline,
                                      &trial->ideal, start, placement) > 0)
            return true;
        sf_placement_free(placement);
        from = trial->deadline;
    }
    return sf_future_earliest(&future, problem, offers, from, start) > 0 &&
           sf_place_choose(problem, placement) > 0;
}

/* The first time at which cons_tres might find room, for a job that needs less than we think. */
static time_t find_soonest(struct sf_trial *trial)
{
    const struct sf_future future = sf_offers_future(&trial->offers);
    time_t from = trial->holding_out ? trial->deadline : trial->from;
    struct sf_problem least = trial->problem;
    time_t soonest = SF_END_OF_TIME;

    least.shape = sf_shape_least(&least.shape);
    if (sf_shape_may_need_less(&trial->problem.shape))
        sf_future_earliest(&future, &least, trial->offers.current, from, &soonest);
    return trial->budget.cut ? from : soonest;
}

static void try_later(struct sf_trial *trial)
{
    struct sf_placement placement = {0};
    time_t start;

    if (find_later(trial, &start, &placement)) {
        trial->soonest = MIN(trial->soonest, start);
        sf_attempt_exact(trial, &placement, start, true);
    }
    sf_placement_free(&placement);

    time_t soonest = find_soonest(trial);

    trial->soonest = MIN(trial->soonest, soonest);
}

int sf_schedule(struct sf_trial *trial)
{
    job_record_t *job = trial->call->job;
    bool plans = trial->call->mode == SELECT_MODE_WILL_RUN;
    bool preempts = trial->candidates.count && (plans || !sf_slurm_defers_preemption(job));

    if (plans ? !sf_offers_at(&trial->offers, trial->from, false)
              : !sf_offers_now(&trial->offers, &trial->problem.shape))
        return SLURM_ERROR;
    trial->soonest = SF_END_OF_TIME;

    bool seen_free = try_free_nodes(trial);
    bool seen = seen_free || (preempts && try_preemption(trial));

    if (!seen && plans && !(job->bit_flags & TEST_NOW_ONLY))
        try_later(trial);
    if (!sf_answer_is_final(trial) && trial->soonest != SF_END_OF_TIME)
        sf_fall_back(trial);
    if (seen_free && trial->from == trial->now &&
        (!trial->best.nodes || trial->best.start > trial->now))
        sf_job_comment(job, "nodes that keep the promise are free, but Slurm cannot fit the job's "
                            "cores, memory or topology on them");
    return sf_answer_deliver(trial);
}
