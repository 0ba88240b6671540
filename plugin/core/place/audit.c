/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/place/audit.h"

#include <stdlib.h>

#include "plugin/core/config/option.h"
#include "plugin/core/place/compatible.h"
#include "plugin/core/util/gpu_set.h"

struct audit {
    const struct sf_problem *problem;
    const struct sf_allocation *allocation;
    const struct sf_node *first;
    struct sf_request promise;
    bool needs_domain;
    int gpus; /* of all the nodes */
};

static int count_gpus(const struct sf_allocation *allocation)
{
    int gpus = 0;

    for (int i = 0; i < allocation->count; i++)
        gpus += sf_gpu_set_count(allocation->gpus[i]);
    return gpus;
}

struct sf_request sf_allocation_promise(const struct sf_problem *problem,
                                        const struct sf_allocation *allocation)
{
    struct sf_request request = problem->request;
    int gpus = count_gpus(allocation);

    if (allocation->count == 1 && !problem->component)
        sf_request_drop_network(&request);
    if (gpus == 0 || (gpus == 1 && !problem->component))
        sf_request_drop_nvlink(&request);
    return request;
}

bool sf_allocation_needs_domain(const struct sf_problem *problem, const struct sf_request *promise,
                                const struct sf_allocation *allocation)
{
    return promise->nvlink && !promise->network && (allocation->count > 1 || problem->component);
}

uint64_t sf_allocation_common_rails(const struct sf_cluster *cluster,
                                    const struct sf_allocation *allocation)
{
    uint64_t rails = UINT64_MAX;

    for (int i = 0; i < allocation->count; i++)
        rails &= cluster->nodes[allocation->nodes[i]].healthy_rails;
    return rails;
}

/* What one node gives, beside the first. Rails and segments are for the whole to answer for. */
static struct sf_supply node_supply(const struct audit *audit, int position)
{
    const struct sf_node *node =
        &audit->problem->cluster->nodes[audit->allocation->nodes[position]];
    uint32_t gpus = audit->allocation->gpus[position];
    int pooled = audit->needs_domain ? audit->gpus : sf_gpu_set_count(gpus);

    return (struct sf_supply){
        .units = node->unit == audit->first->unit ? 1 : 2,
        .pods = node->pod == audit->first->pod ? 1 : 2,
        .rails = SF_MAX_PORTS,
        .gbps = node->nominal_gbps,
        .gdr = node->ports->gdr,
        .full = sf_gpu_set_count(gpus) <= 1 || sf_gpu_set_joined(node->gpus->peers, gpus, true),
        .gen = node->gpus->nvlink_gen,
        .gpu_mib = node->gpus->memory_mib,
        .pool_mib = (int64_t)pooled * node->gpus->memory_mib,
    };
}

/* The functions below return what is broken, or NULL. */

static const char *option_breach(const struct audit *audit, enum sf_part part,
                                 const struct sf_supply *supply)
{
    int unmet = sf_option_first_unmet(&audit->promise, part, supply);

    return unmet < 0 ? NULL : sf_option_at(unmet)->breach;
}

static const char *network_breach(const struct audit *audit, const struct sf_node *node,
                                  const struct sf_supply *supply)
{
    const struct sf_node *first = audit->first;

    if (node->facts < SF_NODE_DECLARED || node->fabric < 0 || !node->nominal_rails ||
        !sf_request_takes_layer(&audit->promise,
                                audit->problem->cluster->fabrics[node->fabric].layer))
        return "is not known to have that network";
    if (node->fabric != first->fabric)
        return "is on another fabric";
    if (node->nominal_rails != first->nominal_rails || node->nominal_gbps != first->nominal_gbps)
        return "has other rails";
    if (node->rails_degraded && !audit->promise.rails)
        return "is degraded";
    return option_breach(audit, SF_PART_NETWORK, supply);
}

static const char *nvlink_breach(const struct audit *audit, const struct sf_node *node,
                                 uint32_t gpus, const struct sf_supply *supply)
{
    bool several = sf_gpu_set_count(gpus) > 1;

    if (node->facts < SF_NODE_DECLARED)
        return "has published no facts";
    if (audit->needs_domain && (node->domain < 0 || node->domain != audit->first->domain))
        return "is in another NVLink domain";
    if ((several || audit->needs_domain) && (gpus & ~node->healthy_gpus))
        return "gives a GPU whose NVLinks are degraded or unknown";
    if (several && !sf_gpu_set_joined(node->gpus->peers, gpus, false))
        return "gives GPUs that are not one NVLink group";
    return option_breach(audit, SF_PART_NVLINK, supply);
}

static const char *node_breach(const struct audit *audit, int position)
{
    const struct sf_node *node =
        &audit->problem->cluster->nodes[audit->allocation->nodes[position]];
    const struct sf_supply supply = node_supply(audit, position);
    const char *breach = NULL;

    if (!sf_scope_holds(&audit->problem->scope, node))
        return "is apart from the job's other components";
    if (node->cannot_check && !sf_request_is_none(&audit->promise))
        return "cannot check launches";
    if (audit->promise.network)
        breach = network_breach(audit, node, &supply);
    if (!breach && audit->promise.nvlink)
        breach = nvlink_breach(audit, node, audit->allocation->gpus[position], &supply);
    return breach;
}

static int greatest_common_divisor(int a, int b)
{
    while (b) {
        int rest = a % b;

        a = b;
        b = rest;
    }
    return a;
}

/* The largest segments that the nodes come in, by NVLink domain or else by unit. */
static int largest_segment(const struct audit *audit)
{
    const struct sf_cluster *cluster = audit->problem->cluster;
    int groups = cluster->domain_count + cluster->unit_count + 1; /* the last has neither */
    int *counts = calloc((size_t)groups, sizeof(int));
    int segment = 0;

    if (!counts)
        return 1;
    for (int i = 0; i < audit->allocation->count; i++) {
        const struct sf_node *node = &cluster->nodes[audit->allocation->nodes[i]];

        if (node->domain >= 0)
            counts[node->domain]++;
        else if (node->unit >= 0)
            counts[cluster->domain_count + node->unit]++;
        else
            counts[groups - 1]++;
    }
    for (int i = 0; i < groups; i++)
        segment = greatest_common_divisor(segment, counts[i]);
    free(counts);
    return segment;
}

static const char *joint_breach(const struct audit *audit)
{
    const struct sf_cluster *cluster = audit->problem->cluster;
    const struct sf_allocation *allocation = audit->allocation;
    struct sf_supply supply = node_supply(audit, 0);

    supply.rails = __builtin_popcountll(sf_allocation_common_rails(cluster, allocation));
    supply.segment = largest_segment(audit);

    const char *breach = option_breach(audit, SF_PART_NETWORK, &supply);

    if (breach)
        return breach;
    if (audit->promise.network &&
        sf_compatible_common_pkey(cluster, allocation->nodes, allocation->count) < 0)
        return "the nodes share no InfiniBand partition";
    return option_breach(audit, SF_PART_EITHER, &supply);
}

bool sf_allocation_keeps(const struct sf_problem *problem, const struct sf_allocation *allocation,
                         struct sf_error *why)
{
    const struct sf_node *nodes = problem->cluster->nodes;
    struct audit audit = {.problem = problem,
                          .allocation = allocation,
                          .first = &nodes[allocation->nodes[0]],
                          .promise = sf_allocation_promise(problem, allocation),
                          .gpus = count_gpus(allocation)};
    const char *breach;

    audit.needs_domain = sf_allocation_needs_domain(problem, &audit.promise, allocation);
    for (int i = 0; i < allocation->count; i++) {
        breach = node_breach(&audit, i);
        if (breach) {
            sf_error_set(why, "%s %s", nodes[allocation->nodes[i]].name, breach);
            return false;
        }
    }
    breach = joint_breach(&audit);
    if (breach)
        sf_error_set(why, "%s", breach);
    return !breach;
}
