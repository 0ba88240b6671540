/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/place/compatible.h"

#include <stdlib.h>
#include <string.h>

#include "plugin/core/place/fit.h"
#include "plugin/core/place/rails.h"

#define MAX_PKEYS 32 /* partition keys tried */

struct walk {
    const struct sf_problem *problem;
    sf_compatible_visitor *visit;
    void *context;
    struct sf_member *scratch;
    int required;
};

static const struct sf_node *node_of(const struct sf_problem *problem,
                                     const struct sf_member *member)
{
    return &problem->cluster->nodes[member->node];
}

/* 0 for members that no fixed property keeps apart. */
static int by_class(const void *left, const void *right, void *context)
{
    const struct sf_problem *problem = context;
    const struct sf_request *request = &problem->request;
    const struct sf_member *a = left, *b = right;

    if (!request->network)
        return request->nvlink ? a->domain - b->domain : 0;

    const struct sf_node *x = node_of(problem, a), *y = node_of(problem, b);

    if (a->fabric != b->fabric)
        return a->fabric - b->fabric;
    if (x->nominal_rails != y->nominal_rails)
        return y->nominal_rails - x->nominal_rails;
    if (x->nominal_gbps != y->nominal_gbps)
        return y->nominal_gbps - x->nominal_gbps;
    if (request->within == SF_WITHIN_UNIT)
        return a->unit - b->unit;
    if (request->within == SF_WITHIN_POD)
        return a->pod - b->pod;
    return 0;
}

static int by_class_and_location(const void *left, const void *right, void *context)
{
    const struct sf_member *a = left, *b = right;
    int order = by_class(left, right, context);

    if (order)
        return order;
    if (a->pod != b->pod)
        return a->pod - b->pod;
    if (a->unit != b->unit)
        return a->unit - b->unit;
    if (a->domain != b->domain)
        return a->domain - b->domain;
    return a->node - b->node;
}

/* A node whose partitions are unknown is not kept from any. */
static bool has_pkey(const struct sf_port_layout *ports, int pkey)
{
    for (int i = 0; i < ports->pkey_count; i++)
        if (ports->pkeys[i] == pkey)
            return true;
    return !ports->pkey_count;
}

int sf_compatible_common_pkey(const struct sf_cluster *cluster, const int *nodes, int count)
{
    for (int first = 0; first < count; first++) {
        const struct sf_port_layout *ports = cluster->nodes[nodes[first]].ports;

        for (int k = 0; k < ports->pkey_count; k++) {
            int i = first;

            while (i < count && has_pkey(cluster->nodes[nodes[i]].ports, ports->pkeys[k]))
                i++;
            if (i == count)
                return ports->pkeys[k];
        }
        if (ports->pkey_count)
            return -1;
    }
    return 0;
}

static void add_distinct(uint64_t *values, int *count, int limit, uint64_t value)
{
    for (int i = 0; i < *count; i++)
        if (values[i] == value)
            return;
    if (*count < limit)
        values[(*count)++] = value;
}

/* The keys to try. One that every member has is enough. */
static int list_pkeys(const struct sf_problem *problem, const struct sf_member *members, int count,
                      uint64_t pkeys[MAX_PKEYS])
{
    const struct sf_port_layout *last = NULL;
    bool first_is_common = true;
    int found = 0;

    for (int i = 0; i < count; i++) {
        const struct sf_port_layout *ports = node_of(problem, &members[i])->ports;

        if (ports == last)
            continue;
        last = ports;
        for (int k = 0; k < ports->pkey_count; k++)
            add_distinct(pkeys, &found, MAX_PKEYS, ports->pkeys[k]);
        first_is_common &= !found || has_pkey(ports, (int)pkeys[0]);
    }
    if (!found)
        pkeys[0] = 0;
    return first_is_common ? 1 : found;
}

static int visit_set(const struct walk *walk, const struct sf_member *members, int count,
                     uint64_t rails, int pkey)
{
    const struct sf_problem *problem = walk->problem;
    const struct sf_node *first = node_of(problem, members);
    struct sf_compatible_set set = {.members = walk->scratch};
    int required = 0;

    sf_budget_spend(problem->budget, (int64_t)SF_STEPS_PER_VISIT * count);
    for (int i = 0; i < count; i++) {
        const struct sf_node *node = node_of(problem, &members[i]);

        if ((rails & ~node->healthy_rails) || (pkey >= 0 && !has_pkey(node->ports, pkey)))
            continue;
        set.members[set.count++] = members[i];
        required += members[i].required;
    }
    if (!set.count || required != walk->required)
        return 0;
    if (problem->request.network) {
        int rail_count = rails ? __builtin_popcountll(rails) : first->nominal_rails;

        set.bandwidth = rail_count * first->nominal_gbps;
    }
    return walk->visit(&set, walk->context);
}

static int visit_class(const struct walk *walk, const struct sf_member *members, int count)
{
    const struct sf_problem *problem = walk->problem;
    uint64_t sets[SF_MAX_RAIL_SETS];
    uint64_t pkeys[MAX_PKEYS];
    int rc = 0;

    if (!problem->request.network)
        return visit_set(walk, members, count, 0, -1);

    int set_count = sf_rails_list(problem, members, count, sets);
    int pkey_count = list_pkeys(problem, members, count, pkeys);

    for (int s = 0; s < set_count && !rc; s++) {
        if (s >= SF_MAIN_RAIL_SETS && sf_budget_spent(problem->budget)) {
            sf_budget_cut(problem->budget);
            break;
        }
        for (int k = 0; k < pkey_count && !rc; k++)
            rc = visit_set(walk, members, count, sets[s], pkey_count > 1 ? (int)pkeys[k] : -1);
    }
    return rc;
}

int sf_compatible_each(const struct sf_problem *problem, sf_compatible_visitor *visit,
                       void *context)
{
    const struct sf_cluster *cluster = problem->cluster;
    struct sf_member *members = malloc((2 * (size_t)cluster->node_count + 1) * sizeof(*members));
    struct walk walk = {problem, visit, context};
    bool domains = sf_tree_counts_domains(problem);
    bool sorted = true;
    int count = 0;
    int rc = 0;

    if (!members)
        return -1;
    sf_budget_spend(problem->budget, (int64_t)SF_STEPS_PER_VISIT * cluster->node_count);
    for (int i = 0; i < cluster->node_count; i++) {
        int index = cluster->order[i];
        const struct sf_node *node = &cluster->nodes[index];
        bool required = problem->offers[index].required;
        int capacity;

        walk.required += required;
        if (!problem->offers[index].offered || sf_fit_node(problem, index, false, &capacity))
            continue;
        members[count++] = (struct sf_member){
            .node = index,
            .fabric = node->fabric,
            .pod = node->pod,
            .unit = node->unit,
            .domain = domains ? node->domain : -1,
            .capacity = capacity,
            .required = required,
        };
        sorted &=
            count < 2 || by_class(&members[count - 2], &members[count - 1], (void *)problem) <= 0;
    }
    walk.scratch = members + count;
    if (!sorted)
        qsort_r(members, (size_t)count, sizeof(*members), by_class_and_location, (void *)problem);
    for (int start = 0, end; start < count && !rc; start = end) {
        for (end = start + 1; end < count; end++)
            if (by_class(&members[start], &members[end], (void *)problem))
                break;
        rc = visit_class(&walk, members + start, end - start);
    }
    free(members);
    return rc;
}
