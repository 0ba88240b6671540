/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/select/answer.h"

#include <stdlib.h>

#include "plugin/core/place/shape.h"
#include "plugin/core/place/tree.h"
#include "plugin/select/allocation.h"
#include "plugin/select/job_test.h"

static bool runs_now(const struct sf_job_test *test)
{
    return test->call->mode == SELECT_MODE_RUN_NOW;
}

bool sf_answer_is_allocation(const struct sf_job_test *test, const struct sf_answer *answer)
{
    /* With victims, Slurm preempts them and asks again when they have gone. */
    return runs_now(test) && !answer->harm.jobs;
}

static bool are_usable(const struct sf_job_test *test, const int *nodes, int count)
{
    /* The request of a job that we took to have one node has lost its network. */
    if (!count || (count > 1 && sf_shape_one_node(&test->job.shape)))
        return false;
    for (int i = 0; i < count; i++)
        if (!test->offers.empty[nodes[i]].offered ||
            test->problem.cluster->nodes[nodes[i]].cannot_check)
            return false;
    return true;
}

/* Puts the start off until the right GPUs are free. False if these nodes will never do. */
static bool find_start(const struct sf_job_test *test, struct sf_answer *answer, const int *nodes,
                       int count)
{
    struct sf_timeline timeline = sf_offers_timeline(&test->offers);
    bool *evicted = calloc((size_t)test->candidates.count + 1, sizeof(bool));

    if (!evicted)
        return false;
    sf_candidates_weigh(&test->candidates, answer->victims, evicted);
    timeline.evicted = evicted;

    int found = sf_timeline_earliest_on(&timeline, &test->problem, nodes, count, answer->start,
                                        &answer->start);

    free(evicted);
    return found > 0;
}

/* Holds nodes that cons_tres chose against the request. It may put the start off. */
static bool audit_choice(const struct sf_job_test *test, struct sf_answer *answer)
{
    int *nodes = calloc((size_t)bit_set_count(answer->nodes) + 1, sizeof(int));
    struct sf_spread spread;
    bool kept = false;
    int count = 0;

    if (!nodes)
        return false;
    SF_EACH_BIT (i, answer->nodes)
        nodes[count++] = i;
    if (!are_usable(test, nodes, count) || !sf_tree_spread(&test->problem, nodes, count, &spread))
        goto done;
    if (test->holding_out && sf_spread_wider(&spread, &test->ideal))
        answer->start = MAX(answer->start, test->deadline);
    kept = sf_answer_is_allocation(test, answer) || find_start(test, answer, nodes, count);
done:
    free(nodes);
    return kept;
}

static bool keeps_promise(const struct sf_job_test *test, struct sf_answer *answer)
{
    job_record_t *job = test->call->job;
    struct sf_error why;

    if (!answer->ours && !audit_choice(test, answer))
        return false;
    if ((runs_now(test) || (job->bit_flags & TEST_NOW_ONLY)) && answer->start > test->now)
        return false;
    if (!sf_answer_is_allocation(test, answer) || sf_selection_keeps(&test->problem, job, &why))
        return true;
    debug2("fabric: JobId=%u: cons_tres's choice is no good: %s", job->job_id, why.text);
    return false;
}

static bool is_better(const struct sf_answer *answer, const struct sf_answer *than)
{
    if (!than->nodes)
        return true;
    if (answer->start != than->start)
        return answer->start < than->start;
    return sf_harm_compare(&answer->harm, &than->harm) < 0;
}

bool sf_answer_offer(struct sf_job_test *test, struct sf_answer *answer)
{
    answer->harm = sf_candidates_weigh(&test->candidates, answer->victims, NULL);

    bool kept = keeps_promise(test, answer);

    if (!kept)
        free_job_resources(&test->call->job->job_resrcs);
    if (kept && is_better(answer, &test->best)) {
        sf_answer_free(&test->best);
        test->best = *answer;
    } else {
        sf_answer_free(answer);
    }
    return kept;
}

bool sf_answer_is_final(const struct sf_job_test *test)
{
    const struct sf_answer *best = &test->best;

    if (!best->nodes)
        return false;
    if (sf_answer_is_allocation(test, best))
        return true;
    if (best->start > test->soonest || (best->harm.jobs && test->may_be_free))
        return false;
    /* Only a run-now test preempts. cons_tres may see a way to do so with fewer victims. */
    return !runs_now(test) ||
           (best->ours && best->harm.jobs == 1 && !sf_shape_may_need_less(&test->problem.shape));
}

int sf_answer_deliver(struct sf_job_test *test)
{
    const struct sf_call *call = test->call;
    struct sf_answer *best = &test->best;

    call->job->start_time = test->saved_start;
    call->job->details->pn_min_memory = test->saved_memory;
    if (!best->nodes)
        return test->failure ? test->failure : SLURM_ERROR;
    bit_copybits(call->nodes, best->nodes);
    if (call->mode == SELECT_MODE_WILL_RUN)
        call->job->start_time = best->start;
    call->job->details->pn_min_memory = best->memory;
    call->job->total_cpus = best->cpus;
    call->job->best_switch = best->best_switch;
    if (call->victims && best->harm.jobs) {
        FREE_NULL_LIST(*call->victims);
        *call->victims = best->victims;
        best->victims = NULL;
    }
    return SLURM_SUCCESS;
}

void sf_answer_free(struct sf_answer *answer)
{
    FREE_NULL_BITMAP(answer->nodes);
    FREE_NULL_LIST(answer->victims);
}
