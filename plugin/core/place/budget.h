/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The work that one call from slurmctld may do. Every search in the call draws on the same budget,
 * and does only what is linear in the nodes once it is spent.
 *
 * A step is one comparison of the knapsack. Steps are counted, not timed, so that a job is placed
 * alike on a busy controller and on an idle one.
 */
#ifndef SF_PLACE_BUDGET_H
#define SF_PLACE_BUDGET_H

#include "plugin/core/util/base.h"

/* Looking at one node once. */
#define SF_STEPS_PER_VISIT 8

struct sf_budget {
    int64_t left;
    bool cut; /* some nodes were never tried together, so "no placement" is not certain */
    struct sf_budget *whole; /* of which this is a part, or NULL */
};

/*
 * The budget of a call that offers so many nodes. cons_tres spends 2,000 to 6,000 steps' time on
 * each of them. The fixed part lets a cluster of some hundred nodes be searched completely.
 */
static inline struct sf_budget sf_budget_make(int offered)
{
    return (struct sf_budget){.left = (2 << 20) + 800 * (int64_t)offered};
}

/* One of `parts` equal parts of what is left. What is spent of it is spent of `whole` too. */
static inline struct sf_budget sf_budget_part(struct sf_budget *whole, int parts)
{
    return (struct sf_budget){.left = whole->left / parts, .whole = whole};
}

/* These take NULL for no limit. */

static inline void sf_budget_spend(struct sf_budget *budget, int64_t steps)
{
    for (; budget; budget = budget->whole)
        budget->left -= steps;
}

static inline bool sf_budget_spent(const struct sf_budget *budget)
{
    return budget && budget->left <= 0;
}

static inline void sf_budget_cut(struct sf_budget *budget)
{
    for (; budget; budget = budget->whole)
        budget->cut = true;
}

#endif
