/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Starting a job now, planning when it will start, and saying why it waits. */
#include "plugin/core/place_judge.h"
#include "plugin/select/trial.h"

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

/* The best placement on the current offers, if the job will take it. Otherwise comments on why not.
 */
static bool choose(struct sf_trial *trial, struct sf_placement *placement, bool comment)
{
    int found = sf_place_choose(&trial->problem, placement);

    if (found > 0 && trial->holding_out && sf_spread_wider(&placement->spread, &trial->ideal)) {
        if (comment)
            say_holding_out(trial, &placement->spread);
        sf_placement_free(placement);
        return false;
    }
    if (!found && comment)
        say_waiting(trial);
    return found > 0;
}

static int try_now(struct sf_trial *trial, bool preempt, bool comment)
{
    struct sf_placement placement;

    if (!choose(trial, &placement, comment))
        return SLURM_ERROR;

    int rc = sf_attempt_placement(trial, &placement, preempt);

    if (rc != SLURM_SUCCESS && comment)
        sf_job_comment(trial->call->job, "nodes that keep the promise are free, but Slurm cannot "
                                         "fit the job's cores, memory or topology on them");
    sf_placement_free(&placement);
    return rc;
}

int sf_run_now(struct sf_trial *trial)
{
    if (!sf_offers_now(&trial->offers, &trial->problem.shape))
        return SLURM_ERROR;

    int rc = try_now(trial, false, true);

    if (rc == SLURM_SUCCESS || !trial->call->preemptable ||
        !sf_offers_read_holdings(&trial->offers, trial->call->preemptable))
        return rc;

    struct sf_future future = sf_offers_future(&trial->offers);

    sf_future_offers(&future, node_record_count, 0, true, trial->offers.current);
    return try_now(trial, true, false);
}

/* The first time with a placement that the job will take; the offers are left as at that time. */
static bool find_start(struct sf_trial *trial, const struct sf_future *future, time_t from,
                       time_t *start)
{
    struct sf_offer *offers = trial->offers.current;

    if (trial->holding_out && from < trial->deadline) {
        if (sf_future_earliest(future, &trial->problem, offers, from, &trial->ideal, start) > 0 &&
            *start <= trial->deadline)
            return true;
        from = trial->deadline;
    }
    trial->holding_out = false;
    return sf_future_earliest(future, &trial->problem, offers, from, NULL, start) > 0;
}

int sf_will_run(struct sf_trial *trial)
{
    const struct sf_call *call = trial->call;
    time_t start = call->not_before > trial->now ? call->not_before : trial->now;
    struct sf_placement placement = {0};
    int rc = SLURM_ERROR;

    if (!sf_offers_read_holdings(&trial->offers, call->preemptable))
        return SLURM_ERROR;

    struct sf_future future = sf_offers_future(&trial->offers);

    /* A job behind others in the queue gets no run-now test, so its comment is written here too. */
    sf_future_offers(&future, node_record_count, start, false, trial->offers.current);

    bool found = choose(trial, &placement, start == trial->now);

    if (!found && (call->preemptable || !(call->job->bit_flags & TEST_NOW_ONLY)))
        found = find_start(trial, &future, start, &start) && choose(trial, &placement, false);
    if (found && (start == trial->now || !(call->job->bit_flags & TEST_NOW_ONLY)))
        rc = sf_attempt_placement(trial, &placement, call->preemptable != NULL);
    /* cons_tres counts free GPUs, so it may see room before the right ones are free. */
    if (rc == SLURM_SUCCESS && call->job->start_time < start && start > trial->now)
        call->job->start_time = start;
    sf_placement_free(&placement);
    return rc;
}
