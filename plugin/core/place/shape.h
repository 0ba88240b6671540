/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the sizes in a job's description, which any user can set to anything, to a checked shape. */
#ifndef SF_PLACE_SHAPE_H
#define SF_PLACE_SHAPE_H

#include "plugin/core/place/problem.h"

/* As Slurm has them, with 0 and NULL for what is not set. */
struct sf_sizes {
    uint32_t min_nodes;
    uint32_t max_nodes;
    uint32_t tasks;
    uint32_t tasks_per_node;
    uint32_t tasks_per_socket;
    uint32_t tasks_per_gpu;
    uint32_t cpus_per_task;
    uint32_t cpus_per_node;
    uint32_t sockets;
    uint64_t memory; /* MiB */

    /* TRES lists. */
    const char *per_job;
    const char *per_node;
    const char *per_socket;
    const char *per_task;
    const char *cpus_per_gpu;
    const char *memory_per_gpu;

    bool memory_per_cpu; /* `memory` is for each CPU, not each node */
    bool tasks_given;    /* by the user, not worked out by Slurm */
    bool use_min_nodes;
    bool exclusive;
    bool overcommit;
};

/*
 * Fills `shape` and `gpu_type`. Returns -1, with the limit in the message, for sizes past a limit.
 * Placement's arithmetic is safe for any shape made here, and only for those.
 */
int sf_shape_make(struct sf_shape *shape, char gpu_type[SF_NAME_SIZE], const struct sf_sizes *sizes,
                  struct sf_error *error);

/*
 * What cons_tres is sure to demand for such a job. A shape is only our reading of Slurm's options,
 * and cons_tres lets some of them go: nodes that hold no placement for this one hold none at all.
 */
struct sf_shape sf_shape_least(const struct sf_shape *shape);

/* Whether sf_shape_least demands less of a node than the shape does. */
bool sf_shape_may_need_less(const struct sf_shape *shape);

/* What the nodes must give between them: GPUs if the job asks for a total, otherwise tasks. */
int sf_shape_demand(const struct sf_shape *shape);

/* Whether the job can only ever have one node, and whether only one GPU or none. */
bool sf_shape_one_node(const struct sf_shape *shape);
bool sf_shape_one_gpu(const struct sf_shape *shape);

#endif
