/* SPDX-License-Identifier: GPL-2.0-or-later */
/* select_p_job_test: decides whether a job is ours, and sets up its test. */
#include "plugin/select/select.h"

#include "plugin/core/place/admit.h"
#include "plugin/select/attempt.h"
#include "plugin/select/het.h"
#include "plugin/select/preference.h"
#include "plugin/select/problem.h"
#include "plugin/select/schedule.h"

static bool prepare(struct sf_trial *trial)
{
    const struct sf_call *call = trial->call;
    struct sf_shape *shape = &trial->problem.shape;

    /* Slurm has applied the limits of the partition and of accounting to these. */
    shape->min_nodes = (int)MIN(call->min_nodes, SF_MAX_NODES + 1);
    if (call->max_nodes <= SF_MAX_NODES &&
        (!shape->max_nodes || (int)call->max_nodes < shape->max_nodes))
        shape->max_nodes = (int)call->max_nodes;
    shape->most_nodes = call->req_nodes > call->min_nodes;
    trial->saved_memory = call->job->details->pn_min_memory;
    trial->saved_start = call->job->start_time;
    trial->now = time(NULL);
    trial->from = MAX(trial->now, call->not_before);
    trial->offered = bit_set_count(call->nodes);
    trial->budget = sf_budget_make(trial->offered);
    trial->problem.budget = &trial->budget;
    if (!sf_candidates_read(&trial->candidates, call->preemptable) ||
        !sf_offers_init(&trial->offers, &trial->job, call->job->part_ptr, call->nodes,
                        call->job->details->req_node_bitmap))
        return false;
    trial->offers.candidates = &trial->candidates;
    trial->problem.offers = trial->offers.current;
    sf_preference_mark(trial);
    return true;
}

/* Works out, for wait=, the tightest placement that the job could ever get. */
static void set_ideal(struct sf_trial *trial)
{
    const sf_details *details = trial->call->job->details;
    int wait = trial->problem.request.wait_seconds;
    struct sf_budget part = sf_budget_part(&trial->budget, 4);
    struct sf_problem ever = trial->problem;
    struct sf_placement placement = {0};
    struct sf_offers nominal = {0};

    trial->deadline = MAX(details->begin_time, details->submit_time) + MIN(wait, trial->cache->conf->max_wait);
    if (!wait || trial->from >= trial->deadline)
        return;
    if (sf_offers_nominal(&nominal, &trial->job, trial->call->job->part_ptr)) {
        ever.offers = nominal.current;
        ever.nominal = true;
        ever.budget = &part;
        trial->holding_out = sf_place_choose(&ever, &placement) > 0;
        trial->ideal = placement.spread;
    }
    sf_placement_free(&placement);
    sf_offers_free(&nominal);
}

/*
 * Slurm asks whether the job could ever run, at submission and whenever it cannot start. cons_tres
 * is spared all the nodes but those of one placement.
 *
 * A job that fails is held for good, and what looks impossible may be a passing fault, so we fail
 * it only to pass over one of several partitions.
 */
static int test_only(struct sf_trial *trial)
{
    sf_list *partitions = trial->call->job->part_ptr_list;
    struct sf_placement placement;

    trial->problem.nominal = true;
    if (!prepare(trial))
        return sf_stock_job_test(trial->call);
    trial->budget.left = 0; /* any placement will do */

    int found = sf_place_choose(&trial->problem, &placement);

    if (found > 0)
        sf_attempt_exact(trial, &placement, trial->now, false);
    sf_placement_free(&placement);
    if (sf_answer_deliver(trial) == SLURM_SUCCESS)
        return SLURM_SUCCESS;
    if (!found && partitions && list_count(partitions) > 1 &&
        sf_judge_outlook(&trial->problem) == SF_OUTLOOK_NEVER)
        return SLURM_ERROR;
    return sf_stock_job_test(trial->call);
}

/* Mode=report: stock Slurm places the job, and the log tells what we would have done. */
static int report(struct sf_trial *trial)
{
    struct sf_placement placement = {0};
    struct sf_text text = {0};
    const job_record_t *record = trial->call->job;

    if (trial->call->mode == SELECT_MODE_RUN_NOW && prepare(trial) &&
        sf_offers_now(&trial->offers, &trial->problem.shape)) {
        bool found = sf_place_choose(&trial->problem, &placement) > 0;

        sf_text_puts(&text, found ? "would run on " : "would wait: ");
        if (found)
            sf_judge_format_nodes(trial->cache->cluster, placement.nodes, placement.node_count,
                                  &text);
        else
            sf_judge_waiting(&trial->problem, &text);
    }

    int rc = sf_stock_job_test(trial->call);

    if (rc == SLURM_SUCCESS && text.length && record->job_resrcs)
        info("fabric: report: JobId=%u gets %s; it %s", record->job_id, record->job_resrcs->nodes,
             sf_text_get(&text));
    sf_placement_free(&placement);
    sf_text_free(&text);
    return rc;
}

/* SteerOtherJobs: only ever a first try, so the job starts whenever it would under stock Slurm. */
static int steer(struct sf_trial *trial)
{
    const struct sf_conf *conf = trial->cache->conf;
    struct sf_placement placement = {0};

    if (!conf || !conf->steer_other_jobs || conf->policy.report_only || !trial->cache->cluster ||
        trial->call->mode != SELECT_MODE_RUN_NOW || !prepare(trial))
        return sf_stock_job_test(trial->call);
    if (sf_offers_now(&trial->offers, &trial->problem.shape) &&
        sf_place_steer(&trial->problem, &placement) > 0)
        sf_attempt_steered(trial, &placement);
    sf_placement_free(&placement);
    if (sf_answer_deliver(trial) == SLURM_SUCCESS)
        return SLURM_SUCCESS;
    return sf_stock_job_test(trial->call);
}

static int run_trial(struct sf_trial *trial)
{
    const struct sf_call *call = trial->call;
    const struct sf_cache *cache = trial->cache;
    enum sf_origin origin = sf_trial_pose(cache, call->job, &trial->job, &trial->problem);

    if (origin == SF_ORIGIN_NONE)
        return steer(trial);
    if (cache->conf && cache->conf->policy.report_only)
        return origin == SF_ORIGIN_BAD ? sf_stock_job_test(call) : report(trial);
    if (origin == SF_ORIGIN_BAD) {
        sf_job_comment(call->job, cache->cluster ? "the request or the job's size is not valid"
                                                 : cache->problem);
        return call->mode == SELECT_MODE_TEST_ONLY ? sf_stock_job_test(call) : SLURM_ERROR;
    }
    if (call->mode == SELECT_MODE_TEST_ONLY)
        return test_only(trial);
    if (!prepare(trial) || (trial->problem.component && !sf_het_bound(trial)))
        return SLURM_ERROR;
    set_ideal(trial);
    return sf_schedule(trial);
}

static bool is_ours(const struct sf_call *call)
{
    const job_record_t *record = call->job;

    /* Reservations test with a made-up record, and a burst buffer's job has no nodes. */
    if (!sf_slurm_layout_matches(record) || !record->details || !record->part_ptr ||
        !call->min_nodes)
        return false;
    if (sf_job_may_request(record->spank_job_env, record->spank_job_env_size))
        return true;
    if (call->mode != SELECT_MODE_RUN_NOW)
        return false;

    const struct sf_conf *conf = sf_cache_acquire(SF_CACHE_POLICY)->conf;
    bool steered = conf && conf->steer_other_jobs;

    sf_cache_release();
    return steered;
}

int sf_select_job_test(const struct sf_call *call)
{
    if (!is_ours(call))
        return sf_stock_job_test(call);

    struct sf_trial trial = {call, sf_cache_acquire_for(call->nodes)};
    int rc = run_trial(&trial);

    sf_answer_free(&trial.best);
    sf_offers_free(&trial.offers);
    sf_candidates_free(&trial.candidates);
    sf_cache_release();
    return rc;
}
