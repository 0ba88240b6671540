/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/place/fit.h"

#include <sys/param.h>

#include "plugin/core/util/gpu_set.h"

static int at_least(int value, int floor)
{
    return value > floor ? value : floor;
}

static int at_most(int value, int ceiling)
{
    return value < ceiling ? value : ceiling;
}

int sf_fit_demand(const struct sf_shape *shape)
{
    return shape->gpus ? shape->gpus : shape->tasks;
}

bool sf_shape_one_node(const struct sf_shape *shape)
{
    return shape->max_nodes == 1 ||
           (shape->min_nodes <= 1 && !shape->most_nodes && sf_fit_demand(shape) <= 1);
}

bool sf_shape_one_gpu(const struct sf_shape *shape)
{
    int each =
        at_least(shape->gpus_per_node, shape->gpus_per_task * at_least(shape->tasks_per_node, 1));

    if (shape->gpus)
        return shape->gpus == 1;
    if (!each)
        return !shape->exclusive;
    return each == 1 && sf_shape_one_node(shape);
}

void sf_place_trim(struct sf_problem *problem, struct sf_text *notes)
{
    struct sf_request *request = &problem->request;
    const struct sf_shape *shape = &problem->shape;
    bool no_gpus = !shape->gpus && !shape->gpus_per_node && !shape->gpus_per_task;

    if (request->network && sf_shape_one_node(shape) && !problem->component) {
        if (notes)
            sf_text_printf(notes, "a job on one node needs no %s; that part is dropped\n",
                           sf_fit_network_name(request));
        sf_request_drop_network(request);
    }
    if (request->nvlink && sf_shape_one_gpu(shape) && (no_gpus || !problem->component)) {
        if (notes)
            sf_text_printf(notes, "a job with %s GPU needs no NVLink; that part is dropped\n",
                           no_gpus ? "no" : "one");
        sf_request_drop_nvlink(request);
    }
    if (sf_request_is_none(request))
        request->segment = request->wait_seconds = 0;
}

const char *sf_fit_network_name(const struct sf_request *request)
{
    return sf_layer_name(request->network == SF_NETWORK_IB     ? SF_LAYER_IB
                         : request->network == SF_NETWORK_ROCE ? SF_LAYER_ROCE
                                                               : SF_LAYER_UNKNOWN);
}

static const struct sf_gpu_layout *layout_of(const struct sf_problem *problem, int node)
{
    const struct sf_node *facts = &problem->cluster->nodes[node];

    return problem->nominal ? facts->nominal_gpus : facts->gpus;
}

static uint32_t usable_gpus(const struct sf_problem *problem, int node)
{
    return problem->offers[node].gpus &
           (problem->nominal ? UINT32_MAX : problem->cluster->nodes[node].healthy_gpus);
}

int sf_fit_group_size(const struct sf_problem *problem, int node)
{
    /* Neighbours are mostly alike, and this is the dearest test of a node. */
    static _Thread_local struct {
        uint32_t peers[SF_MAX_GPUS];
        uint32_t usable;
        bool full;
        int size;
    } last;
    const uint32_t *peers = layout_of(problem, node)->peers;
    uint32_t usable = usable_gpus(problem, node);

    if (usable != last.usable || problem->request.full != last.full ||
        __builtin_memcmp(peers, last.peers, sizeof(last.peers)) != 0) {
        __builtin_memcpy(last.peers, peers, sizeof(last.peers));
        last.usable = usable;
        last.full = problem->request.full;
        last.size = sf_gpu_set_largest(peers, usable, last.full);
    }
    return last.size;
}

/* The GPUs that every node must give for Slurm's sake. */
static int gpus_asked(const struct sf_shape *shape)
{
    int64_t tasks = shape->tasks_per_node;

    /* With a total, a node has at least the tasks that the others have no room for. */
    if (shape->tasks)
        tasks = tasks && shape->max_nodes ? shape->tasks - tasks * (shape->max_nodes - 1) : 1;
    tasks = tasks < 1 ? 1 : MIN(tasks, at_least(shape->tasks_per_node, 1));
    return at_least(at_least(shape->gpus_per_node, shape->gpus_per_task * (int)tasks),
                    !!shape->gpus);
}

static int gpus_needed(const struct sf_problem *problem, int node)
{
    const struct sf_shape *shape = &problem->shape;
    int memory = layout_of(problem, node)->memory_mib;

    if (shape->exclusive && problem->request.nvlink)
        return at_least(problem->offers[node].gpu_count, 1);
    if (shape->gpus && problem->request.pool_mib && memory && problem->request.network)
        return at_least(gpus_asked(shape), (problem->request.pool_mib - 1) / memory + 1);
    return gpus_asked(shape);
}

int sf_place_gpus_wanted(const struct sf_problem *problem, int node)
{
    int needed = gpus_needed(problem, node);

    if (!problem->shape.gpus || problem->shape.gpus_per_node)
        return needed;
    return at_least(at_most(sf_fit_group_size(problem, node), problem->shape.gpus), needed);
}

int sf_fit_tasks(const struct sf_shape *shape, const struct sf_offer *offer)
{
    int tasks = shape->cpus_per_task > 1 ? offer->cpus / shape->cpus_per_task : offer->cpus;

    if (shape->tasks_per_socket && (int64_t)shape->tasks_per_socket * offer->sockets < tasks)
        tasks = shape->tasks_per_socket * offer->sockets;
    return shape->tasks_per_node ? at_most(tasks, shape->tasks_per_node) : tasks;
}

/* Of this many GPUs, those that the node has the job's CPUs and memory for. */
static int affordable(const struct sf_shape *shape, const struct sf_offer *offer, int gpus)
{
    if (shape->cpus_per_gpu)
        gpus = at_most(gpus, offer->cpus / shape->cpus_per_gpu);
    if (shape->memory_per_gpu && offer->memory / (uint64_t)shape->memory_per_gpu < (uint64_t)gpus)
        gpus = (int)(offer->memory / (uint64_t)shape->memory_per_gpu);
    return gpus;
}

/* The node's share of the demand, if it can give this many GPUs. */
static int share(const struct sf_shape *shape, const struct sf_offer *offer, int gpus)
{
    int tasks = sf_fit_tasks(shape, offer);

    if (!shape->gpus)
        return shape->tasks ? at_most(tasks, shape->tasks) : 1;
    gpus = affordable(shape, offer, gpus);
    if (shape->gpus_per_node)
        gpus = at_most(gpus, shape->gpus_per_node);
    if (shape->gpus_per_task)
        gpus = at_most(gpus / shape->gpus_per_task, tasks) * shape->gpus_per_task;
    return at_most(gpus, shape->gpus);
}

bool sf_scope_holds(const struct sf_scope *scope, const struct sf_node *node)
{
    return (!scope->fabric || scope->fabric == node->fabric + 1) &&
           (!scope->pod || scope->pod == node->pod + 1) &&
           (!scope->unit || scope->unit == node->unit + 1) &&
           (!scope->domain || scope->domain == node->domain + 1);
}

static enum sf_unfit fit_network(const struct sf_problem *problem, const struct sf_node *node)
{
    const struct sf_request *request = &problem->request;

    if (node->fabric < 0 && node->unplaced)
        return sf_request_takes_layer(request, node->unplaced) ? SF_UNFIT_UNPLACED : SF_UNFIT_LAYER;
    if (node->fabric < 0 || !node->nominal_rails)
        return node->facts == SF_NODE_DECLARED ? SF_UNFIT_UNPLACED : SF_UNFIT_NO_NETWORK;
    if (!sf_request_takes_layer(request, problem->cluster->fabrics[node->fabric].layer))
        return problem->cluster->fabrics[node->fabric].layer ? SF_UNFIT_LAYER : SF_UNFIT_UNPLACED;
    if (node->nominal_rails < request->rails)
        return SF_UNFIT_RAILS;
    if (node->nominal_gbps < request->gbps)
        return SF_UNFIT_RATE;
    if (request->gdr && !node->nominal_gdr)
        return SF_UNFIT_GDR;
    if (problem->nominal)
        return SF_FITS;
    if (node->rails_degraded &&
        (!request->rails || __builtin_popcountll(node->healthy_rails) < request->rails))
        return SF_UNFIT_RAILS_DEGRADED;
    return request->gdr && !node->ports->gdr ? SF_UNFIT_GDR_OFF : SF_FITS;
}

/*
 * GRES indexes name the published GPUs only if Slurm has them all. That does not matter where any
 * GPUs will do, or none would.
 */
static bool gres_differs(const struct sf_problem *problem, int index)
{
    const struct sf_gpu_layout *gpus = layout_of(problem, index);
    uint32_t all = sf_gpu_set_first(gpus->count);
    int known = problem->offers[index].gpu_count;

    if (known == gpus->count)
        return false;
    if (sf_gpu_set_largest(gpus->peers, all, false) <= 1)
        return false;
    return known > gpus->count || !sf_gpu_set_joined(gpus->peers, all, true) ||
           (!problem->nominal && problem->cluster->nodes[index].nvlink_degraded);
}

/* `gpus` goes in as the fewest that will do, and comes out as the most that the node can give. */
static enum sf_unfit fit_nvlink(const struct sf_problem *problem, int index, bool alone, int *gpus)
{
    const struct sf_request *request = &problem->request;
    const struct sf_shape *shape = &problem->shape;
    const struct sf_node *node = &problem->cluster->nodes[index];
    const struct sf_gpu_layout *layout = layout_of(problem, index);
    bool by_domain = !alone && !request->network;
    int needed = *gpus;

    /* A node's single GPU, with the network between nodes, uses no NVLink that could be broken. */
    if (needed == 1 && !shape->gpus && !by_domain && node->domain < 0 && !request->gen &&
        !request->pool_mib && !shape->exclusive)
        return SF_FITS;
    if (node->nvlink_unknown)
        return SF_UNFIT_NVLINK_UNKNOWN;
    if (by_domain && node->domain < 0)
        return SF_UNFIT_NO_DOMAIN;
    if (gres_differs(problem, index))
        return SF_UNFIT_GRES;
    *gpus = sf_fit_group_size(problem, index);
    if (*gpus < needed) {
        bool broken = !problem->nominal && node->nvlink_degraded &&
                      sf_gpu_set_largest(node->nominal_gpus->peers, problem->offers[index].gpus,
                                         request->full) >= needed;

        return broken ? SF_UNFIT_NVLINK_DEGRADED : SF_UNFIT_GROUP;
    }
    if (layout->nvlink_gen < request->gen)
        return SF_UNFIT_GEN;

    int64_t pooled = !by_domain    ? needed
                     : shape->gpus ? shape->gpus
                                   : (int64_t)needed * at_least(shape->min_nodes, 2);

    if (pooled * layout->memory_mib < request->pool_mib)
        return SF_UNFIT_POOL;
    return SF_FITS;
}

enum sf_unfit sf_fit_node(const struct sf_problem *problem, int index, bool alone, int *capacity)
{
    const struct sf_offer *offer = &problem->offers[index];
    const struct sf_node *node = &problem->cluster->nodes[index];
    const struct sf_shape *shape = &problem->shape;
    bool network = problem->request.network && (!alone || problem->component);
    int demand = alone ? at_least(sf_fit_demand(shape), 1) : 1;

    if (!offer->offered || !sf_scope_holds(&problem->scope, node))
        return SF_UNFIT_ABSENT;

    int gpus = sf_gpu_set_count(offer->gpus);

    *capacity = share(shape, offer, gpus);
    if ((shape->exclusive && !offer->idle) || affordable(shape, offer, gpus) < gpus_asked(shape) ||
        *capacity < demand || (alone && sf_fit_tasks(shape, offer) < shape->tasks) ||
        offer->cpus < at_least(shape->cpus_per_node, 1) ||
        offer->memory < (uint64_t)shape->memory_per_node)
        return SF_UNFIT_RESOURCES;
    if (node->cannot_check && !problem->nominal)
        return SF_UNFIT_CANNOT_CHECK;
    if (!network && !problem->request.nvlink)
        return SF_FITS;
    if (node->facts < SF_NODE_DECLARED)
        return SF_UNFIT_UNPUBLISHED;

    enum sf_unfit wired = network ? fit_network(problem, node) : SF_FITS;
    enum sf_unfit linked = SF_FITS;

    if (problem->request.nvlink && (!wired || wired >= SF_UNFIT_UNPUBLISHED)) {
        gpus = at_least(gpus_needed(problem, index), alone ? shape->gpus : 0);
        linked = fit_nvlink(problem, index, alone && !problem->component, &gpus);
        *capacity = share(shape, offer, gpus);
    }
    return linked ? linked : wired;
}

uint32_t sf_place_gpus(const struct sf_problem *problem, int node, int count, int option)
{
    const uint32_t *peers = layout_of(problem, node)->peers;
    uint32_t usable = problem->request.nvlink && (count > 1 || usable_gpus(problem, node))
                          ? usable_gpus(problem, node)
                          : problem->offers[node].gpus;
    uint32_t parts[SF_MAX_GPUS];
    int part_count = sf_gpu_set_split(peers, usable, parts);

    /* The smallest part that is large enough comes first, to keep whole groups free. */
    for (int size = at_least(count, 1); size <= SF_MAX_GPUS; size++) {
        for (int i = 0; i < part_count; i++) {
            if (sf_gpu_set_count(parts[i]) != size)
                continue;

            uint32_t allowed = sf_gpu_set_joined(peers, parts[i], true)
                                   ? parts[i]
                                   : sf_gpu_set_pick(peers, parts[i], count, problem->request.full);

            if (allowed && option-- == 0)
                return allowed;
        }
    }
    return 0;
}

static void describe_group(const struct sf_problem *problem, int index, struct sf_text *text)
{
    int size = sf_fit_group_size(problem, index);

    if (size <= 1)
        sf_text_printf(text, "has no %sGPUs joined by NVLink", problem->nominal ? "" : "free ");
    else
        sf_text_printf(text, "has at most %d %sGPUs in one %sNVLink group", size,
                       problem->nominal ? "" : "free ", problem->request.full ? "all-to-all " : "");
    if (problem->shape.exclusive)
        sf_text_printf(text, ", and --exclusive gives the job all %d",
                       problem->offers[index].gpu_count);
}

void sf_fit_describe(const struct sf_problem *problem, int index, enum sf_unfit unfit,
                     struct sf_text *text)
{
    static const char *const fixed[SF_UNFIT_COUNT] = {
        [SF_FITS] = "fits",
        [SF_UNFIT_ABSENT] = "is busy, or not open to this job",
        [SF_UNFIT_GDR] = "has no GPUDirect RDMA",
        [SF_UNFIT_NO_DOMAIN] = "has no NVLink to other nodes",
        [SF_UNFIT_UNPLACED] = "is not in the fabric map (the admin runs sfabric scan --save)",
        [SF_UNFIT_GDR_OFF] = "is degraded: GPUDirect RDMA is off",
    };
    const struct sf_node *node = &problem->cluster->nodes[index];
    const struct sf_gpu_layout *gpus = layout_of(problem, index);

    if (fixed[unfit])
        sf_text_puts(text, fixed[unfit]);
    else if (unfit == SF_UNFIT_RESOURCES)
        sf_text_printf(text, "has too few %sCPUs, GPUs or memory", problem->nominal ? "" : "free ");
    else if (unfit == SF_UNFIT_NO_NETWORK || unfit == SF_UNFIT_LAYER)
        sf_text_printf(text, "has no %s", sf_fit_network_name(&problem->request));
    else if (unfit == SF_UNFIT_RAILS || unfit == SF_UNFIT_RATE)
        sf_text_printf(text, "has only %d x %d Gb/s", node->nominal_rails, node->nominal_gbps);
    else if (unfit == SF_UNFIT_GROUP)
        describe_group(problem, index, text);
    else if (unfit == SF_UNFIT_GEN && gpus->nvlink_gen)
        sf_text_printf(text, "has only NVLink %d", gpus->nvlink_gen);
    else if (unfit == SF_UNFIT_GEN)
        sf_text_puts(text, "has no NVLink");
    else if (unfit == SF_UNFIT_POOL)
        sf_text_printf(text, "has %d GiB a GPU, too little for pool=%dG with this many GPUs",
                       gpus->memory_mib / 1024, (problem->request.pool_mib - 1) / 1024 + 1);
    else if (unfit == SF_UNFIT_GRES)
        sf_text_printf(text, "has %d GPUs, but %d in gres.conf", gpus->count,
                       problem->offers[index].gpu_count);
    else if (unfit == SF_UNFIT_CANNOT_CHECK)
        sf_text_printf(text, "is left out: %s", node->fault ? node->fault : "");
    else if (node->facts == SF_NODE_UNPUBLISHED)
        sf_text_puts(text, "has published no facts (sfabric check --publish)");
    else
        sf_text_printf(text, "%s: %s",
                       unfit == SF_UNFIT_UNPUBLISHED ? "has unreadable facts" : "is degraded",
                       node->fault ? node->fault : "");
}

bool sf_cluster_node_serves(const struct sf_cluster *cluster, int node,
                            const struct sf_request *request, struct sf_error *why)
{
    const struct sf_node *facts = &cluster->nodes[node];
    struct sf_cluster one = *cluster;
    struct sf_offer offer = {.gpus = sf_gpu_set_first(facts->gpus->count),
                             .gpu_count = (uint8_t)facts->gpus->count,
                             .cpus = 1,
                             .offered = true};
    struct sf_problem problem = {&one, *request, {.min_nodes = 1}, &offer};
    struct sf_text text = {0};
    int memory = at_least(facts->gpus->memory_mib, 1);
    int capacity;

    /* The smallest job that would use all that the request names. */
    one.nodes += node;
    if (request->nvlink) {
        offer.gpus |= 3;
        problem.shape.gpus_per_node =
            at_least(at_most((request->pool_mib - 1) / memory + 1, facts->gpus->count), 2);
    }

    enum sf_unfit unfit = sf_fit_node(&problem, 0, !request->network, &capacity);

    if (unfit) {
        sf_fit_describe(&problem, 0, unfit, &text);
        sf_error_set(why, "%s", sf_text_get(&text));
        sf_text_free(&text);
    }
    return !unfit;
}
