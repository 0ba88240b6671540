/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Spreading a batch job's GPUs over another number of nodes. */
#include <stdio.h>
#include <string.h>

#include "plugin/core/util/tres.h"
#include "plugin/job_submit/admission.h"
#include "plugin/slurm/environ.h"

/* sbatch copies its options into the job's environment, where an srun inside would find the old. */
static void set_variable(job_desc_msg_t *desc, const char *name, int value, bool add)
{
    const char *old = sf_environ_get(desc->environment, desc->env_size, name);
    const char *colon = old ? strrchr(old, ':') : NULL; /* after a type, as in a100:4 */

    if (!old && !add)
        return;

    char *text =
        xstrdup_printf("%.*s%d", colon ? (int)(colon - old) + 1 : 0, colon ? old : "", value);

    sf_environ_set(&desc->environment, &desc->env_size, name, text);
    xfree(text);
}

bool sf_reshape_apply(job_desc_msg_t *desc, const struct sf_shape *from, const struct sf_shape *to)
{
    char type[SF_NAME_SIZE] = "";
    int tasks = to->tasks_per_node * to->min_nodes;
    struct sf_text tres = {0};

    sf_tres_replace_gpus(desc->tres_per_node, to->gpus_per_node, &tres);
    /* GPUs by socket, or of several types, have no one count to change. */
    if (tres.failed || sf_tres_count_gpus(tres.data, type) != to->gpus_per_node ||
        to->tasks_per_node >= NO_VAL16 || to->cpus_per_node >= NO_VAL16) {
        sf_text_free(&tres);
        return false;
    }
    xfree(desc->tres_per_node);
    desc->tres_per_node = tres.length ? xstrdup(tres.data) : NULL;
    sf_text_free(&tres);
    desc->min_nodes = desc->max_nodes = (uint32_t)to->min_nodes;
    desc->min_cpus = (uint32_t)to->cpus_per_node * (uint32_t)to->min_nodes;
    desc->pn_min_cpus = (uint16_t)to->cpus_per_node;
    set_variable(desc, "SLURM_NNODES", to->min_nodes, false);
    set_variable(desc, "SLURM_JOB_NUM_NODES", to->min_nodes, false);
    if (from->gpus_per_node)
        set_variable(desc, "SLURM_GPUS_PER_NODE", to->gpus_per_node, false);
    if (tasks) {
        desc->ntasks_per_node = (uint16_t)to->tasks_per_node;
        desc->num_tasks = (uint32_t)tasks;
        set_variable(desc, "SLURM_NTASKS_PER_NODE", to->tasks_per_node, true);
        set_variable(desc, "SLURM_NTASKS", tasks, false);
        set_variable(desc, "SLURM_NPROCS", tasks, false);
    }
    return true;
}
