/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The best node for a job that fits on one, and so needs no network. */
#ifndef SF_PLACE_ONE_NODE_H
#define SF_PLACE_ONE_NODE_H

#include "plugin/core/place/problem.h"

/* Compares criteria from the first on. Less is better. */
static inline int sf_ranks_compare(const uint64_t *a, const uint64_t *b, int count)
{
    for (int i = 0; i < count; i++)
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    return 0;
}

/* Returns 1 and sets `best`, 0 if no node fits, or -1. With `any`, the first that fits will do. */
int sf_one_node_choose(const struct sf_problem *problem, bool any, int *best);

/*
 * For a job that needs no fabric and has a fixed number of nodes: those that break up the fewest
 * whole units and nodes. Returns as sf_place_choose does; 0 too if the job is not of that kind.
 */
int sf_place_steer(const struct sf_problem *problem, struct sf_placement *placement);

#endif
