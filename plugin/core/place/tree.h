/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The exact choice of N nodes among ones that can all work together. Private to placement. */
#ifndef SF_PLACE_TREE_H
#define SF_PLACE_TREE_H

#include "plugin/core/place/place.h"

/* A node that fits the job. */
struct sf_member {
    int node;
    int fabric;
    int pod;
    int unit;
    int domain; /* -1 for none, and for all nodes of a job that has no use for domains */
    int capacity;
    bool required;
};

enum sf_level {
    SF_LEVEL_POD,
    SF_LEVEL_UNIT,
    SF_LEVEL_DOMAIN,
    SF_LEVELS
};

/* The members to choose from, sorted by their groups on each level. */
struct sf_field {
    const struct sf_problem *problem;
    struct sf_member *members;
    int count;
    int optional;                    /* nodes wanted beyond the required ones */
    enum sf_level levels[SF_LEVELS]; /* outermost first */
    int depth;
};

static inline int sf_member_key(const struct sf_member *member, enum sf_level level)
{
    if (level == SF_LEVEL_POD)
        return member->pod;
    return level == SF_LEVEL_UNIT ? member->unit : member->domain;
}

/* The end of the members that agree with the one at `start` on the first `depth` levels. */
static inline int sf_field_run_end(const struct sf_field *field, int start, int depth)
{
    for (int end = start + 1; end < field->count; end++)
        for (int i = 0; i < depth; i++)
            if (sf_member_key(&field->members[end], field->levels[i]) !=
                sf_member_key(&field->members[start], field->levels[i]))
                return end;
    return field->count;
}

/* What an exact search of the field costs at most. */
static inline int64_t sf_field_steps(const struct sf_field *field)
{
    return (int64_t)field->count * field->optional;
}

/* The order of preference, as sums that are compared from the first word on. Less is better. */
struct sf_cost {
    uint64_t spread; /* the nodes' penalties, then domains */
    uint64_t units;  /* pods, units */
    uint64_t weight;
    uint64_t fit; /* uplink bandwidth lacking, free nodes of the units used, and of the pods */
};

#define SF_COST_BITS 17 /* of a count: holds SF_MAX_NODES */

/* Below zero if `a` is better. */
int sf_cost_compare(const struct sf_cost *a, const struct sf_cost *b);

/* Whether the job has a use for NVLink domains. */
bool sf_tree_counts_domains(const struct sf_problem *problem);

/*
 * Puts the best `wanted` of the members in `chosen`. Returns 1, 0 if required nodes or segments
 * allow no such choice, or -1 if memory ran out. The members are overwritten.
 */
int sf_tree_choose(const struct sf_problem *problem, struct sf_member *members, int count,
                   int wanted, struct sf_member *chosen, struct sf_cost *cost);

/*
 * The fewest and the most members that a job can take, given required nodes and segments; the most
 * is below the fewest if it can take none. The members are reordered.
 */
void sf_tree_bounds(const struct sf_problem *problem, struct sf_member *members, int count,
                    int *fewest, int *most);

/* Counts the domains, pods and units of these nodes. False if memory ran out. */
bool sf_tree_spread(const struct sf_problem *problem, const int *nodes, int count,
                    struct sf_spread *spread);

#endif
