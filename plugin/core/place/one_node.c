/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/place/one_node.h"

#include <stdlib.h>
#include <string.h>

#include "plugin/core/place/fit.h"
#include "plugin/core/util/gpu_set.h"

/* Each steered node costs a pass over the cluster, and a larger job fills whole units anyway. */
#define MAX_STEERED 16

enum rank {
    PENALTY,
    WEIGHT,
    IDLE,
    ALL_RAILS, /* a node with a dead rail is of less use to others */
    IDLE_IN_UNIT,
    IDLE_IN_POD,
    GPUS,
    RANKS
};

/* Idle nodes of each unit, then of each pod: what a small job should leave whole. */
static int *count_idle(const struct sf_problem *problem)
{
    const struct sf_cluster *cluster = problem->cluster;
    int *idle = calloc((size_t)cluster->unit_count + (size_t)cluster->pod_count + 1, sizeof(int));

    if (!idle)
        return NULL;
    for (int i = 0; i < cluster->node_count; i++) {
        if (problem->offers[i].offered && problem->offers[i].idle && cluster->nodes[i].unit >= 0) {
            idle[cluster->nodes[i].unit]++;
            idle[cluster->unit_count + cluster->nodes[i].pod]++;
        }
    }
    return idle;
}

int sf_one_node_choose(const struct sf_problem *problem, bool any, int *best)
{
    const struct sf_cluster *cluster = problem->cluster;
    uint64_t best_ranks[RANKS];
    bool found = false;
    int required = 0;

    sf_budget_spend(problem->budget, (int64_t)SF_STEPS_PER_VISIT * cluster->node_count);
    for (int i = 0; i < cluster->node_count; i++)
        required += problem->offers[i].required;
    if (required > 1)
        return 0;

    int *idle = count_idle(problem);

    if (!idle)
        return -1;
    for (int i = 0; i < cluster->node_count; i++) {
        const struct sf_offer *offer = &problem->offers[i];
        const struct sf_node *node = &cluster->nodes[i];
        int capacity;

        if (!offer->offered || offer->required < required ||
            sf_fit_node(problem, i, true, &capacity))
            continue;

        uint64_t ranks[RANKS] = {
            [PENALTY] = sf_offer_penalty(offer),
            [WEIGHT] = offer->weight,
            [IDLE] = offer->idle,
            [ALL_RAILS] = !node->rails_degraded,
            [GPUS] = (uint64_t)sf_gpu_set_count(offer->gpus),
        };

        if (node->unit >= 0) {
            ranks[IDLE_IN_UNIT] = (uint64_t)idle[node->unit];
            ranks[IDLE_IN_POD] = (uint64_t)idle[cluster->unit_count + node->pod];
        }
        if (!found || sf_ranks_compare(ranks, best_ranks, RANKS) < 0) {
            memcpy(best_ranks, ranks, sizeof(ranks));
            *best = i;
            found = true;
        }
        if (any)
            break;
    }
    free(idle);
    return found;
}

int sf_place_steer(const struct sf_problem *problem, struct sf_placement *placement)
{
    size_t size = (size_t)problem->cluster->node_count * sizeof(struct sf_offer);
    struct sf_problem each = *problem;
    int wanted = problem->shape.min_nodes;
    int found = -1;

    *placement = (struct sf_placement){0};
    if (wanted < 1 || wanted > MAX_STEERED || problem->shape.most_nodes)
        return 0;

    struct sf_offer *offers = malloc(size + 1);
    int *nodes = malloc((size_t)wanted * sizeof(*nodes));

    if (!offers || !nodes)
        goto done;
    each.offers = memcpy(offers, problem->offers, size);
    each.shape.tasks = (problem->shape.tasks + wanted - 1) / wanted;
    each.shape.gpus = (problem->shape.gpus + wanted - 1) / wanted;
    for (int i = 0; i < wanted; i++) {
        found = sf_one_node_choose(&each, false, &nodes[i]);
        if (found <= 0)
            goto done;
        offers[nodes[i]] = (struct sf_offer){0};
    }
    placement->nodes = nodes;
    placement->node_count = wanted;
    nodes = NULL;
done:
    free(offers);
    free(nodes);
    return found;
}
