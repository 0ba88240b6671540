/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/place/preempt.h"

#include <stdlib.h>
#include <string.h>

struct search {
    struct sf_timeline timeline;
    struct sf_problem problem;
    struct sf_offer *offers;
    time_t now;
    bool *evicted;
};

/* Whether the job fits if, of the candidates up to `limit`, just the first `count` are evicted. */
static bool fits(struct search *search, int count, int limit)
{
    for (int i = 1; i <= limit; i++)
        search->evicted[i] = i <= count;
    sf_timeline_apply(&search->timeline, &search->problem, search->now, true, search->offers);
    return sf_place_choose(&search->problem, NULL) > 0;
}

/* The fewest of the first `limit` candidates that will do, given that all of them would. */
static int shortest_prefix(struct search *search, int limit)
{
    int low = 0, high = limit;

    /* Victims tend to be neighbours in the order, so the first probe is the last but one. */
    for (int probe = limit - 1; low < high; probe = (low + high) / 2) {
        if (fits(search, probe, limit))
            high = probe;
        else
            low = probe + 1;
    }
    for (int i = 1; i <= limit; i++)
        search->evicted[i] = i <= high;
    return high;
}

/* Leaves only those evicted that have a part of the placement. */
static bool spare_others(const struct search *search, int candidates,
                         const struct sf_placement *placement)
{
    size_t node_count = (size_t)search->problem.cluster->node_count;
    bool *chosen = calloc(node_count + (size_t)candidates + 1, sizeof(bool));

    if (!chosen)
        return false;

    bool *in_the_way = chosen + node_count;

    for (int i = 0; i < placement->node_count; i++)
        chosen[placement->nodes[i]] = true;
    for (int i = 0; i < search->timeline.share_count; i++)
        in_the_way[search->timeline.shares[i].candidate] |= chosen[search->timeline.shares[i].node];
    for (int i = 1; i <= candidates; i++)
        search->evicted[i] &= in_the_way[i];
    free(chosen);
    return true;
}

int sf_preempt_choose(const struct sf_timeline *timeline, const struct sf_problem *problem,
                      struct sf_offer *offers, time_t now, int candidates, bool *evicted,
                      struct sf_placement *placement)
{
    struct sf_budget own = sf_budget_make(problem->cluster->node_count);
    struct sf_budget half = sf_budget_part(problem->budget ? problem->budget : &own, 2);
    struct search search = {*timeline, *problem, offers, now, evicted};

    *placement = (struct sf_placement){0};
    search.timeline.evicted = evicted;
    search.problem.budget = &half;
    evicted[0] = false;
    if (!fits(&search, candidates, candidates))
        return 0;

    /* The last of each shortest prefix is needed. Past the budget, all before it may go. */
    int needed = shortest_prefix(&search, candidates);

    while (needed > 1 && !sf_budget_spent(&half))
        needed = shortest_prefix(&search, needed - 1);
    sf_timeline_apply(&search.timeline, problem, now, true, offers);

    int found = sf_place_choose(problem, placement);

    if (found <= 0 || spare_others(&search, candidates, placement))
        return found;
    sf_placement_free(placement);
    return -1;
}
