/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which nodes and GPUs keep a job's promise, and which of those placements is best. */
#ifndef SF_PLACE_H
#define SF_PLACE_H

#include "plugin/core/cluster/cluster.h"
#include "plugin/core/place/budget.h"

#define SF_MAX_TASKS (1 << 24)

/* What a job needs of its nodes, whatever their fabric. A number that is not asked for is 0. */
struct sf_shape {
    int min_nodes;
    int max_nodes;
    bool most_nodes;  /* a range: take as many as there are, not as few as will do */
    bool exclusive;   /* whole nodes, with all their GPUs */
    bool tasks_given; /* `tasks` is the user's number, not one that Slurm worked out */
    int tasks;
    int tasks_per_node;
    int tasks_per_socket;
    int cpus_per_task;
    int cpus_per_node;
    int64_t memory_per_node; /* MiB */
    int cpus_per_gpu;
    int memory_per_gpu; /* MiB */
    int gpus_per_node;
    int gpus_per_task;
    int gpus; /* in all, when Slurm may spread them */
};

/* What one node can give to the job. */
struct sf_offer {
    uint64_t memory; /* MiB */
    uint32_t weight;
    uint32_t gpus; /* free, and of the type asked for; by GRES index */
    uint16_t cpus;
    uint16_t sockets;
    uint8_t gpu_count; /* all that Slurm knows on the node */
    bool offered : 1;  /* the job may use the node at all */
    bool required : 1;
    bool idle : 1;
    bool down : 1;                /* Slurm gives it no job until an admin acts */
    bool outside_reservation : 1; /* of a FLEX reservation, whose own nodes come first */
    bool powered_down : 1;        /* or to be rebooted for the job */
    bool avoided : 1;             /* a launch of this job has failed in its unit */
    bool preempts : 1;            /* it counts on other jobs being preempted */
};

#define SF_PENALTY_BITS 24 /* hold the penalties of SF_MAX_NODES nodes, preemption aside */

/* How much a job would rather have another node, however wide that makes it. 0 for most. */
static inline uint64_t sf_offer_penalty(const struct sf_offer *offer)
{
    return (uint64_t)offer->preempts << SF_PENALTY_BITS | (uint64_t)offer->avoided << 6 |
           (uint64_t)offer->powered_down << 3 | offer->outside_reservation;
}

enum sf_scope_level {
    SF_SCOPE_ANYWHERE,
    SF_SCOPE_FABRIC,
    SF_SCOPE_POD,
    SF_SCOPE_UNIT,
    SF_SCOPE_DOMAIN,
};

/* Bounds a placement to one fabric, pod, unit or NVLink domain. */
struct sf_scope {
    enum sf_scope_level level;
    int index;
};

/* The index of the node's fabric, pod, unit or domain; -1 if it has none. */
static inline int sf_scope_index(enum sf_scope_level level, const struct sf_node *node)
{
    switch (level) {
    case SF_SCOPE_FABRIC:
        return node->fabric;
    case SF_SCOPE_POD:
        return node->pod;
    case SF_SCOPE_UNIT:
        return node->unit;
    case SF_SCOPE_DOMAIN:
        return node->domain;
    default:
        return -1;
    }
}

static inline bool sf_scope_holds(const struct sf_scope *scope, const struct sf_node *node)
{
    return scope->level == SF_SCOPE_ANYWHERE || sf_scope_index(scope->level, node) == scope->index;
}

struct sf_problem {
    const struct sf_cluster *cluster;
    struct sf_request request; /* not `auto` */
    struct sf_shape shape;
    const struct sf_offer *offers; /* one for each node of the cluster */
    bool nominal;                  /* judge hardware as it should be, not as it is */
    bool component;                /* of a heterogeneous job, so even one node needs the network */
    struct sf_scope scope;
    struct sf_budget *budget; /* of the whole call; if NULL, each search has its own */
};

struct sf_spread {
    int domains; /* a node with GPUs outside any NVLink domain counts as one */
    int pods;
    int units;
};

struct sf_placement {
    int *nodes; /* ascending */
    int node_count;
    struct sf_spread spread;
};

/* What the nodes must give between them: GPUs if the job asks for a total, otherwise tasks. */
int sf_shape_demand(const struct sf_shape *shape);

/* Whether the job can only ever have one node, and whether only one GPU or none. */
bool sf_shape_one_node(const struct sf_shape *shape);
bool sf_shape_one_gpu(const struct sf_shape *shape);

/* Drops from the request what the job cannot use, and says so in `notes`, which may be NULL. */
void sf_place_trim(struct sf_problem *problem, struct sf_text *notes);

/*
 * The best placement, in the order of slurm-fabric(7). Returns 1 with `placement` filled, 0 if
 * there is none, and -1 if memory ran out. With a NULL `placement` it only tells whether there is
 * one, which is quicker. Past the budget the placement is a good one, and may not be the best.
 */
int sf_place_choose(const struct sf_problem *problem, struct sf_placement *placement);
void sf_placement_free(struct sf_placement *placement);

/*
 * Calls `visit` with each set of nodes from which any choice keeps the promise, segments and GPUs
 * aside, until it returns true; with `alone`, any one of them. For when Slurm refuses the chosen
 * nodes for a reason of its own. Returns 1 if a visit returned true, 0, or -1 if memory ran out.
 */
typedef bool sf_place_visitor(const int *nodes, int count, bool alone, void *context);
int sf_place_each_scope(const struct sf_problem *problem, sf_place_visitor *visit, void *context);

/*
 * The GPUs of `node` that the job may be given, so that any `count` of them that Slurm takes are in
 * one NVLink group. `option` 0 is the best fit, and higher ones are the other groups; 0 past them.
 */
uint32_t sf_place_gpus(const struct sf_problem *problem, int node, int count, int option);

/* How many GPUs the job may take on a node that fits it. */
int sf_place_gpus_wanted(const struct sf_problem *problem, int node);

/*
 * For a job that needs no fabric and has a fixed number of nodes: those that break up the fewest
 * whole units and nodes. Returns as sf_place_choose does; 0 too if the job is not of that kind.
 */
int sf_place_steer(const struct sf_problem *problem, struct sf_placement *placement);

/* Whether `a` is spread wider than `b`. */
bool sf_spread_wider(const struct sf_spread *a, const struct sf_spread *b);

#endif
