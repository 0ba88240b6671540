/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/place_future.h"

#include <stdlib.h>
#include <string.h>

void sf_future_offers(const struct sf_future *future, int node_count, time_t when, bool preempt,
                      struct sf_offer *offers)
{
    memcpy(offers, future->empty, (size_t)node_count * sizeof(*offers));
    for (int i = 0; i < future->holding_count; i++) {
        const struct sf_holding *held = &future->holdings[i];
        struct sf_offer *offer = &offers[held->node];

        if (held->end <= when)
            continue;
        if (held->in_turns || (preempt && held->preemptable)) {
            offer->preempts = true;
            continue;
        }
        offer->idle = false;
        offer->gpus &= held->whole ? 0 : ~held->gpus;
        offer->cpus = held->whole || held->cpus > offer->cpus ? 0 : offer->cpus - held->cpus;
        offer->memory = held->memory > offer->memory ? 0 : offer->memory - held->memory;
    }
}

static int fits_at(const struct sf_future *future, const struct sf_problem *problem,
                   struct sf_offer *offers, time_t when, const struct sf_spread *bound)
{
    struct sf_placement placement = {0};

    sf_future_offers(future, problem->cluster->node_count, when, true, offers);

    int found = sf_place_choose(problem, bound ? &placement : NULL);

    if (found > 0 && bound && sf_spread_wider(&placement.spread, bound))
        found = 0;
    sf_placement_free(&placement);
    return found;
}

static int by_time(const void *left, const void *right)
{
    time_t a = *(const time_t *)left, b = *(const time_t *)right;

    return a < b ? -1 : a > b;
}

/* `from`, then each later end of a job, once. */
static int list_times(const struct sf_future *future, time_t from, time_t *times)
{
    int count = 1;
    int distinct = 1;

    times[0] = from;
    for (int i = 0; i < future->holding_count; i++)
        if (future->holdings[i].end > from && future->holdings[i].end != times[count - 1])
            times[count++] = future->holdings[i].end;
    qsort(times, (size_t)count, sizeof(*times), by_time);
    for (int i = 1; i < count; i++)
        if (times[i] != times[distinct - 1])
            times[distinct++] = times[i];
    return distinct;
}

int sf_future_earliest(const struct sf_future *future, const struct sf_problem *problem,
                       struct sf_offer *offers, time_t from, const struct sf_spread *bound,
                       time_t *when)
{
    time_t *times = malloc(((size_t)future->holding_count + 1) * sizeof(*times));

    if (!times)
        return -1;

    /* Resources only come free as time passes, so bisection finds the first time that will do. */
    int count = list_times(future, from, times);
    int low = 0, high = count;

    for (int probe = 0; low < high; probe = (low + high) / 2) {
        int found = fits_at(future, problem, offers, times[probe], bound);

        if (found < 0) {
            free(times);
            return -1;
        }
        if (found)
            high = probe;
        else
            low = probe + 1;
    }
    if (low < count) {
        *when = times[low];
        sf_future_offers(future, problem->cluster->node_count, *when, true, offers);
    }
    free(times);
    return low < count;
}
