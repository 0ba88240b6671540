/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/slurm/candidates.h"

#include <stdlib.h>

struct sf_candidate_id {
    uint32_t job_id;
    int number;
};

static int by_job_id(const void *left, const void *right)
{
    const struct sf_candidate_id *a = left, *b = right;

    return (a->job_id > b->job_id) - (a->job_id < b->job_id);
}

static int add_candidate(void *item, void *context)
{
    struct sf_candidates *candidates = context;
    job_record_t *job = item;
    uint16_t mode = slurm_job_preempt_mode(job);

    if (mode != PREEMPT_MODE_REQUEUE && mode != PREEMPT_MODE_CANCEL)
        return 0;
    candidates->by_id[candidates->count] =
        (struct sf_candidate_id){job->job_id, candidates->count + 1};
    candidates->jobs[++candidates->count] = job;
    return 0;
}

bool sf_candidates_read(struct sf_candidates *candidates, sf_list *preemptable)
{
    if (!preemptable)
        return true;

    size_t room = (size_t)list_count(preemptable) + 1;

    candidates->jobs = calloc(room, sizeof(job_record_t *));
    candidates->by_id = calloc(room, sizeof(*candidates->by_id));
    if (!candidates->jobs || !candidates->by_id)
        return false;
    list_for_each(preemptable, add_candidate, candidates);
    qsort(candidates->by_id, (size_t)candidates->count, sizeof(*candidates->by_id), by_job_id);
    return true;
}

void sf_candidates_free(struct sf_candidates *candidates)
{
    free(candidates->jobs);
    free(candidates->by_id);
    *candidates = (struct sf_candidates){0};
}

int sf_candidates_number(const struct sf_candidates *candidates, const job_record_t *job)
{
    /* Slurm lists only the first component of a heterogeneous job, and preempts them all. */
    const struct sf_candidate_id key = {job->het_job_id ? job->het_job_id : job->job_id};

    if (!candidates || !candidates->count)
        return 0;

    const struct sf_candidate_id *found =
        bsearch(&key, candidates->by_id, (size_t)candidates->count, sizeof(key), by_job_id);

    return found ? found->number : 0;
}

sf_list *sf_candidates_list(const struct sf_candidates *candidates, const bool *chosen)
{
    sf_list *list = list_create(NULL);

    for (int number = 1; number <= candidates->count; number++)
        if (chosen[number])
            list_append(list, candidates->jobs[number]);
    return list;
}

struct scale {
    const struct sf_candidates *candidates;
    bool *chosen;
    struct sf_harm harm;
};

static int weigh_victim(void *item, void *context)
{
    struct scale *scale = context;
    const job_record_t *job = item;
    job_record_t *components[SF_MAX_COMPONENTS];
    int count = sf_slurm_components(job, components);
    int number = sf_candidates_number(scale->candidates, job);

    if (scale->chosen)
        scale->chosen[number] = true;
    scale->harm.last = MAX(scale->harm.last, number);
    scale->harm.jobs++;
    if (!count)
        scale->harm.nodes += (int)job->node_cnt;
    for (int i = 0; i < count; i++)
        scale->harm.nodes += (int)components[i]->node_cnt;
    return 0;
}

struct sf_harm sf_candidates_weigh(const struct sf_candidates *candidates, sf_list *victims,
                                   bool *chosen)
{
    struct scale scale = {candidates, chosen};

    if (victims)
        list_for_each(victims, weigh_victim, &scale);
    return scale.harm;
}

int sf_harm_compare(const struct sf_harm *a, const struct sf_harm *b)
{
    if (a->last != b->last)
        return a->last - b->last;
    return a->jobs != b->jobs ? a->jobs - b->jobs : a->nodes - b->nodes;
}
