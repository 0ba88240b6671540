/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/place/rails.h"

#include <stdlib.h>

#define SLOT_BITS 9 /* twice SF_MAX_RAIL_SETS */

struct set {
    uint64_t rails;
    int nodes;
};

struct table {
    struct set sets[SF_MAX_RAIL_SETS];
    int count;
    bool full;
    uint16_t slots[1 << SLOT_BITS]; /* an index plus one */
};

/* The entry for these rails, which is added if new. NULL if there is no room. */
static struct set *enter(struct table *table, uint64_t rails)
{
    size_t slot = (rails * 0x9e3779b97f4a7c15ULL) >> (64 - SLOT_BITS);

    while (table->slots[slot] && table->sets[table->slots[slot] - 1].rails != rails)
        slot = (slot + 1) % SF_COUNT(table->slots);
    if (!table->slots[slot] && table->count == SF_MAX_RAIL_SETS) {
        table->full = true;
        return NULL;
    }
    if (!table->slots[slot]) {
        table->sets[table->count++] = (struct set){rails};
        table->slots[slot] = (uint16_t)table->count;
    }
    return &table->sets[table->slots[slot] - 1];
}

static int by_rails_then_nodes(const void *left, const void *right)
{
    const struct set *a = left, *b = right;
    int order = __builtin_popcountll(b->rails) - __builtin_popcountll(a->rails);

    if (order)
        return order;
    if (a->nodes != b->nodes)
        return b->nodes - a->nodes;
    return a->rails < b->rails ? -1 : 1;
}

/*
 * Adds what the table's sets have in common, while enough rails remain. Puts in `usable` each set
 * that enough nodes have, with their number, and returns how many.
 */
static int intersect(const struct sf_problem *problem, struct table *table, struct set *usable)
{
    int seen = table->count; /* these are some node's own healthy rails */
    int count = 0;

    for (int s = 0; s < table->count; s++) {
        struct set set = {table->sets[s].rails};

        for (int own = 0; own < seen; own++) {
            uint64_t common = set.rails & table->sets[own].rails;

            if (common == set.rails)
                set.nodes += table->sets[own].nodes;
            else if (__builtin_popcountll(common) >= problem->request.rails)
                enter(table, common);
        }
        if (set.nodes >= problem->shape.min_nodes)
            usable[count++] = set;
    }
    sf_budget_spend(problem->budget, (int64_t)seen * table->count);
    return count;
}

static void put_largest_second(struct set *sets, int count)
{
    for (int i = 2; i < count; i++) {
        if (sets[i].nodes > sets[1].nodes) {
            struct set larger = sets[i];

            sets[i] = sets[1];
            sets[1] = larger;
        }
    }
}

int sf_rails_list(const struct sf_problem *problem, const struct sf_member *members, int count,
                  uint64_t sets[SF_MAX_RAIL_SETS])
{
    sets[0] = 0;
    if (problem->nominal || !problem->request.rails)
        return 1;

    struct table table = {.count = 0};
    struct set usable[SF_MAX_RAIL_SETS];

    for (int i = 0; i < count; i++) {
        struct set *own = enter(&table, problem->cluster->nodes[members[i].node].healthy_rails);

        if (own)
            own->nodes++;
    }

    int found = intersect(problem, &table, usable);

    if (table.full)
        sf_budget_cut(problem->budget);
    qsort(usable, (size_t)found, sizeof(*usable), by_rails_then_nodes);
    put_largest_second(usable, found);
    for (int i = 0; i < found; i++)
        sets[i] = usable[i].rails;
    return found;
}
