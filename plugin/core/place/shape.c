/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/place/shape.h"

#include <inttypes.h>
#include <sys/param.h>

#include "plugin/core/util/tres.h"

#define MAX_PER_NODE UINT16_MAX /* Slurm keeps a node's CPUs and tasks in 16 bits */

/* Amounts that no node has are all alike: they fit nowhere. */
static int at_most(uint64_t value, int limit)
{
    return (int)MIN(value, (uint64_t)limit);
}

static int check_limit(uint64_t value, int limit, const char *what, struct sf_error *error)
{
    if (value <= (uint64_t)limit)
        return 0;
    return sf_fail(error, "a job with a request may have at most %d %s, not %" PRIu64, limit, what,
                   value);
}

/* Whether the number of tasks is the user's, and so does not grow with the number of nodes. */
static bool has_fixed_tasks(const struct sf_sizes *sizes)
{
    return sizes->tasks_given && sizes->tasks && !sizes->tasks_per_node;
}

static int make_nodes(struct sf_shape *shape, const struct sf_sizes *sizes, struct sf_error *error)
{
    uint64_t nodes = MAX(sizes->min_nodes, 1);
    uint64_t tasks = sizes->tasks ? sizes->tasks : nodes * sizes->tasks_per_node;

    if (check_limit(nodes, SF_MAX_NODES, "nodes", error) < 0 ||
        check_limit(tasks, SF_MAX_TASKS, "tasks", error) < 0)
        return -1;
    shape->min_nodes = (int)nodes;
    shape->tasks = (int)sizes->tasks;
    shape->tasks_given = sizes->tasks_given;
    if (sizes->max_nodes)
        shape->max_nodes = at_most(MAX(sizes->max_nodes, nodes), SF_MAX_NODES);
    shape->most_nodes = shape->max_nodes > shape->min_nodes && !sizes->use_min_nodes;
    if (has_fixed_tasks(sizes) && shape->tasks >= shape->min_nodes &&
        (!shape->max_nodes || shape->max_nodes > shape->tasks))
        shape->max_nodes = at_most(sizes->tasks, SF_MAX_NODES);
    return 0;
}

static void make_cpus(struct sf_shape *shape, const struct sf_sizes *sizes)
{
    shape->exclusive = sizes->exclusive;
    shape->tasks_per_node = at_most(sizes->tasks_per_node, MAX_PER_NODE);
    /* With --overcommit, cons_tres puts any number of tasks on the CPUs that it takes. */
    if (!sizes->overcommit)
        shape->tasks_per_socket = at_most(sizes->tasks_per_socket, MAX_PER_NODE);
    shape->cpus_per_task = at_most(sizes->cpus_per_task, MAX_PER_NODE);
    shape->cpus_per_node = at_most(MAX(sizes->cpus_per_node, 1), MAX_PER_NODE + 1);
    shape->memory_per_node = at_most(sizes->memory, SF_TRES_HUGE);
    if (sizes->memory_per_cpu)
        shape->memory_per_node *= shape->cpus_per_node;
}

static int make_gpus(struct sf_shape *shape, char type[SF_NAME_SIZE], const struct sf_sizes *sizes,
                     struct sf_error *error)
{
    uint64_t per_socket = (uint64_t)sf_tres_count_gpus(sizes->per_socket, type);
    uint64_t total = (uint64_t)sf_tres_count_gpus(sizes->per_job, type);
    uint64_t per_node = (uint64_t)sf_tres_count_gpus(sizes->per_node, type);
    uint64_t per_task = (uint64_t)sf_tres_count_gpus(sizes->per_task, type);
    char any_type[SF_NAME_SIZE];

    if (!per_node)
        per_node = per_socket * MAX(sizes->sockets, 1);
    if (!total && per_task && (!shape->most_nodes || has_fixed_tasks(sizes)))
        total = per_task * sizes->tasks;
    if (!total && !per_node && sizes->tasks_per_gpu)
        total = sizes->tasks / sizes->tasks_per_gpu;
    if (check_limit(total, SF_MAX_NODES * SF_MAX_GPUS, "GPUs", error) < 0)
        return -1;
    shape->gpus = (int)total;
    shape->gpus_per_node = at_most(per_node, SF_MAX_GPUS + 1);
    shape->gpus_per_task = at_most(per_task, SF_MAX_GPUS + 1);
    shape->memory_per_gpu = sf_tres_count_gpus(sizes->memory_per_gpu, any_type);
    shape->cpus_per_gpu = sf_tres_count_gpus(sizes->cpus_per_gpu, any_type);
    if (!shape->cpus_per_gpu)
        shape->cpus_per_gpu =
            at_most((uint64_t)sizes->tasks_per_gpu * MAX(sizes->cpus_per_task, 1), SF_TRES_HUGE);
    return 0;
}

int sf_shape_make(struct sf_shape *shape, char gpu_type[SF_NAME_SIZE], const struct sf_sizes *sizes,
                  struct sf_error *error)
{
    struct sf_shape made = {0};

    *gpu_type = '\0';
    *shape = (struct sf_shape){.min_nodes = 1};
    make_cpus(&made, sizes);
    if (make_nodes(&made, sizes, error) < 0 || make_gpus(&made, gpu_type, sizes, error) < 0)
        return -1;
    *shape = made;
    return 0;
}

int sf_shape_demand(const struct sf_shape *shape)
{
    return shape->gpus ? shape->gpus : shape->tasks;
}

bool sf_shape_one_node(const struct sf_shape *shape)
{
    if (shape->max_nodes == 1)
        return true;
    return shape->min_nodes <= 1 && !shape->most_nodes && sf_shape_demand(shape) <= 1;
}

bool sf_shape_one_gpu(const struct sf_shape *shape)
{
    int for_tasks = shape->gpus_per_task * MAX(shape->tasks_per_node, 1);
    int each = MAX(shape->gpus_per_node, for_tasks);

    if (shape->gpus)
        return shape->gpus == 1;
    if (!each)
        return !shape->exclusive;
    return each == 1 && sf_shape_one_node(shape);
}

struct sf_shape sf_shape_least(const struct sf_shape *shape)
{
    struct sf_shape least = *shape;

    least.tasks_per_socket = least.cpus_per_gpu = least.memory_per_gpu = 0;
    /* Where Slurm works out the tasks, it settles for as many as the nodes have CPUs for. */
    if (!shape->tasks_given)
        least.tasks = MIN(shape->tasks, shape->min_nodes);
    /* For a total of GPUs it hands out the GPUs first, and may then leave tasks short of CPUs. */
    if (shape->gpus)
        least.cpus_per_task = 0;
    /* With less to place, the job must not come to look like one that needs no network. */
    if (sf_shape_one_node(shape))
        least.max_nodes = 1;
    else if (sf_shape_one_node(&least))
        least.most_nodes = true;
    return least;
}

bool sf_shape_may_need_less(const struct sf_shape *shape)
{
    struct sf_shape least = sf_shape_least(shape);

    return shape->tasks_per_socket || shape->cpus_per_gpu || shape->memory_per_gpu ||
           least.tasks != shape->tasks || (!least.cpus_per_task && shape->cpus_per_task > 1);
}
