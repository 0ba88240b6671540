/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/place/place.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "plugin/core/place/compatible.h"

/* How many sizes of free space are tried for a job whose number of nodes is open. */
#define MAX_SHARES 8

/* The best choice so far. Ranks are compared from the first on, and less is better. */
enum rank {
    SIZE,
    PENALTY,
    PACKING,
    SPREAD,
    UNITS,
    NODES,
    WEIGHT,
    BANDWIDTH,
    FIT,
    SET_FIT,
    RANKS
};

struct search {
    const struct sf_problem *problem;
    bool any; /* stop at the first set that will do */
    struct sf_member *subset;
    struct sf_member *chosen;
    int *best;
    int best_count;
    uint64_t ranks[RANKS];
};

static void consider(struct search *search, const struct sf_compatible_set *set, int count,
                     const struct sf_cost *cost)
{
    const struct sf_problem *problem = search->problem;
    const uint64_t ranks[RANKS] = {
        [SIZE] = problem->shape.most_nodes ? (uint64_t)(SF_MAX_NODES - count) : 0,
        [PENALTY] = cost->spread >> SF_COST_BITS,
        [PACKING] = problem->shape.gpus && problem->request.nvlink ? (uint64_t)count : 0,
        [SPREAD] = cost->spread,
        [UNITS] = cost->units,
        [NODES] = (uint64_t)count,
        [WEIGHT] = cost->weight,
        [BANDWIDTH] = (uint64_t)(INT32_MAX - set->bandwidth),
        [FIT] = cost->fit,
        [SET_FIT] = (uint64_t)set->count,
    };

    if (search->best_count && sf_ranks_compare(ranks, search->ranks, RANKS) >= 0)
        return;
    memcpy(search->ranks, ranks, sizeof(ranks));
    search->best_count = count;
    for (int i = 0; i < count; i++)
        search->best[i] = search->chosen[i].node;
}

/* The fewest members that could hold the tasks of a job whose demand is counted in GPUs. */
static int count_for_tasks(const struct sf_problem *problem, const struct sf_member *members,
                           int count)
{
    const struct sf_shape *shape = &problem->shape;
    int most = 1;

    if (!shape->gpus || shape->tasks <= shape->min_nodes)
        return 0;
    for (int i = 0; i < count; i++) {
        int tasks = sf_fit_tasks(shape, &problem->offers[members[i].node]);

        most = MAX(most, tasks);
    }
    return (shape->tasks + most - 1) / most;
}

/* How many of these members the job takes if `enough` meet its demand; 0 if it cannot. */
static int count_nodes(const struct sf_problem *problem, struct sf_member *members, int count,
                       int enough)
{
    const struct sf_shape *shape = &problem->shape;
    int segment = MAX(problem->request.segment, 1);
    int for_tasks = count_for_tasks(problem, members, count);
    int fewest, most;

    sf_tree_bounds(problem, members, count, &fewest, &most);
    fewest = MAX(fewest, for_tasks);
    fewest = MAX(fewest, enough);
    fewest = MAX(fewest, shape->min_nodes);
    fewest = (fewest + segment - 1) / segment * segment;
    if (shape->max_nodes && shape->max_nodes < most)
        most = shape->max_nodes / segment * segment;
    if (fewest > most)
        return 0;
    return shape->most_nodes ? most : fewest;
}

/* Chooses among the first `count` of `subset`. Returns 1 if there was a choice, 0 or -1. */
static int try_subset(struct search *search, const struct sf_compatible_set *set, int count,
                      int enough)
{
    int wanted = count_nodes(search->problem, search->subset, count, enough);
    struct sf_cost cost;

    sf_budget_spend(search->problem->budget, (int64_t)SF_STEPS_PER_VISIT * count);
    if (!wanted || search->any)
        return wanted > 0;

    int found =
        sf_tree_choose(search->problem, search->subset, count, wanted, search->chosen, &cost);

    if (found > 0)
        consider(search, set, wanted, &cost);
    return found;
}

/* Tries the members that give at least `share` each, as if none gave more. */
static int try_share(struct search *search, const struct sf_compatible_set *set, int share)
{
    int64_t missing = sf_shape_demand(&search->problem->shape);
    int enough = 0;
    int count = 0;

    for (int i = 0; i < set->count; i++) {
        const struct sf_member *member = &set->members[i];

        if (member->required || member->capacity >= share)
            search->subset[count++] = *member;
        if (member->required) {
            missing -= member->capacity;
            enough++;
        }
    }
    if (missing > 0)
        enough += (int)((missing + share - 1) / share);
    return try_subset(search, set, count, MAX(enough, 1));
}

static int by_capacity(const void *left, const void *right)
{
    const struct sf_member *a = left, *b = right;

    if (a->required != b->required)
        return b->required - a->required;
    if (a->capacity != b->capacity)
        return b->capacity - a->capacity;
    return a->node - b->node;
}

/* Tries the members that give most: all of them, or those of one pod or unit. */
static int try_largest(struct search *search, const struct sf_compatible_set *set,
                       const struct sf_member *members, int count)
{
    int64_t missing = sf_shape_demand(&search->problem->shape);
    int enough = 0;

    sf_budget_spend(search->problem->budget, (int64_t)3 * SF_STEPS_PER_VISIT * count);
    memcpy(search->subset, members, (size_t)count * sizeof(*members));
    qsort(search->subset, (size_t)count, sizeof(*members), by_capacity);
    while (enough < count && (missing > 0 || search->subset[enough].required))
        missing -= search->subset[enough++].capacity;
    if (missing > 0)
        return 0;
    if (enough < count_for_tasks(search->problem, members, count))
        enough = count_for_tasks(search->problem, members, count);
    if (enough < search->problem->shape.min_nodes)
        enough = search->problem->shape.min_nodes;
    return enough > count ? 0 : try_subset(search, set, enough, enough);
}

/* Past the budget, a search goes on only until it has something. */
static bool may_stop(const struct search *search)
{
    return search->best_count && sf_budget_spent(search->problem->budget);
}

/* Where nodes give unequal shares, a mix may fit where no one size does. */
static int try_mixes(struct search *search, const struct sf_compatible_set *set)
{
    int found = try_largest(search, set, set->members, set->count);

    for (int i = 0; i < set->count; i++)
        if (set->members[i].required)
            return found;
    for (int by_unit = 0; by_unit <= 1 && found > 0 && !search->any; by_unit++) {
        for (int start = 0, end; start < set->count && !may_stop(search); start = end) {
            const struct sf_member *first = &set->members[start];

            for (end = start; end < set->count && set->members[end].pod == first->pod; end++)
                if (by_unit && set->members[end].unit != first->unit)
                    break;
            if (try_largest(search, set, first, end - start) < 0)
                return -1;
        }
    }
    return found;
}

/* The largest capacity below `limit`, or 0. */
static int next_share(const struct sf_compatible_set *set, int limit)
{
    int share = 0;

    for (int i = 0; i < set->count; i++)
        if (set->members[i].capacity < limit && set->members[i].capacity > share)
            share = set->members[i].capacity;
    return share;
}

static int search_set(const struct sf_compatible_set *set, void *context)
{
    struct search *search = context;
    const struct sf_shape *shape = &search->problem->shape;
    int share = next_share(set, INT32_MAX);
    /* With this much from each, the fewest nodes that the job may have are enough. */
    int plenty = (sf_shape_demand(shape) - 1) / MAX(shape->min_nodes, 1) + 1;
    int tried = 0;

    if (set->count < shape->min_nodes)
        return 0;
    if (plenty < share)
        share = MAX(plenty, 1);
    for (; share && tried < MAX_SHARES; share = next_share(set, share), tried++) {
        int found = try_share(search, set, share);

        if (found < 0 || (found && search->any))
            return found;
        if (found && may_stop(search))
            return 0;
    }

    if (tried <= 1)
        return 0;

    int found = try_mixes(search, set);

    /* A choice ends the walk only if any will do. */
    return search->any || found < 0 ? found : 0;
}

static bool may_be_alone(const struct sf_problem *problem)
{
    return problem->shape.min_nodes <= 1 && problem->request.segment <= 1;
}

static bool may_be_several(const struct sf_problem *problem)
{
    return !sf_shape_one_node(&problem->shape) || problem->request.segment > 1;
}

/* Returns 1, with search->best set unless any will do; 0 or -1. */
static int run(struct search *search)
{
    const struct sf_problem *problem = search->problem;
    int lone = -1;

    if (may_be_alone(problem) && sf_one_node_choose(problem, search->any, &lone) < 0)
        return -1;
    if (lone >= 0 && search->any)
        return 1;

    bool asleep = lone >= 0 && problem->offers[lone].powered_down;

    if (may_be_several(problem) && (lone < 0 || problem->shape.most_nodes || asleep)) {
        int found = sf_compatible_each(problem, search_set, search);

        if (found < 0 || search->any)
            return found;
    }

    bool more_nodes = problem->shape.most_nodes && search->best_count > 1;
    bool spares_a_boot = asleep && search->best_count && !search->ranks[PENALTY];

    if (lone >= 0 && !more_nodes && !spares_a_boot) {
        search->best[0] = lone;
        search->best_count = 1;
    }
    return search->best_count > 0;
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

int sf_place_choose(const struct sf_problem *problem, struct sf_placement *placement)
{
    size_t room = (size_t)problem->cluster->node_count + 1;
    struct sf_budget own = sf_budget_make(problem->cluster->node_count);
    struct sf_problem bounded = *problem;

    if (!bounded.budget)
        bounded.budget = &own;

    struct search search = {
        .problem = &bounded,
        .any = !placement,
        .subset = malloc(room * sizeof(*search.subset)),
        .chosen = malloc(room * sizeof(*search.chosen)),
        .best = malloc(room * sizeof(*search.best)),
    };
    int found = -1;

    if (placement)
        *placement = (struct sf_placement){0};
    if (search.subset && search.chosen && search.best)
        found = run(&search);
    if (found <= 0 || !placement)
        goto done;
    if (!sf_tree_spread(problem, search.best, search.best_count, &placement->spread)) {
        found = -1;
        goto done;
    }
    qsort(search.best, (size_t)search.best_count, sizeof(int), ascending);
    placement->nodes = search.best;
    placement->node_count = search.best_count;
    search.best = NULL;
done:
    free(search.subset);
    free(search.chosen);
    free(search.best);
    return found;
}

void sf_placement_free(struct sf_placement *placement)
{
    free(placement->nodes);
    *placement = (struct sf_placement){0};
}

bool sf_spread_wider(const struct sf_spread *a, const struct sf_spread *b)
{
    if (a->domains != b->domains)
        return a->domains > b->domains;
    if (a->pods != b->pods)
        return a->pods > b->pods;
    return a->units > b->units;
}

struct scopes {
    const struct sf_problem *problem;
    sf_place_visitor *visit;
    void *context;
    int *nodes;
};

static int visit_scope(const struct sf_compatible_set *set, void *context)
{
    const struct scopes *scopes = context;

    for (int i = 0; i < set->count; i++)
        scopes->nodes[i] = set->members[i].node;
    return set->count >= scopes->problem->shape.min_nodes &&
           scopes->visit(scopes->nodes, set->count, false, scopes->context);
}

int sf_place_each_scope(const struct sf_problem *problem, sf_place_visitor *visit, void *context)
{
    struct scopes scopes = {problem, visit, context,
                            malloc(((size_t)problem->cluster->node_count + 1) * sizeof(int))};
    int count = 0;
    int capacity;

    if (!scopes.nodes)
        return -1;
    for (int i = 0; may_be_alone(problem) && i < problem->cluster->node_count; i++)
        if (!sf_fit_node(problem, i, true, &capacity))
            scopes.nodes[count++] = i;

    int done = count && visit(scopes.nodes, count, true, context);

    if (!done && may_be_several(problem))
        done = sf_compatible_each(problem, visit_scope, &scopes);
    free(scopes.nodes);
    return done;
}
