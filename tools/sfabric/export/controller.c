/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/export/controller.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "plugin/core/util/tres.h"
#include "tools/sfabric/util/site.h"

bool sf_export_gpu_type(const char *node, char type[SF_NAME_SIZE])
{
    node_info_msg_t *nodes = NULL;
    struct sf_tres_node_gpus gpus;
    const char *gres = NULL;
    int found = 0;

    if (sf_site_connect(NULL) < 0 ||
        slurm_load_node_single(&nodes, (char *)node, SHOW_ALL) != SLURM_SUCCESS)
        return false;
    if (nodes->record_count)
        gres = nodes->node_array->gres;
    while (sf_tres_next_node_gpus(&gres, &gpus)) {
        sf_text_copy(type, SF_NAME_SIZE, gpus.has_count ? gpus.type : "");
        found++;
    }
    slurm_free_node_info_msg(nodes);
    return found == 1 && sf_hostlist_name_ok(type);
}

char *sf_export_job_nodes(const char *job, struct sf_error *error)
{
    job_info_msg_t *jobs = NULL;
    char *nodes = NULL;
    int id;

    if (!sf_text_to_int(job, 1, INT_MAX, &id)) {
        sf_error_set(error, "\"%.80s\" is not a job's number", job);
        return NULL;
    }
    if (sf_site_connect(error) < 0)
        return NULL;
    if (slurm_load_job(&jobs, (uint32_t)id, SHOW_ALL) != SLURM_SUCCESS) {
        sf_error_set(error, "cannot find job %d: %s", id, slurm_strerror(errno));
        return NULL;
    }

    /* An array's or a heterogeneous job's first number brings all its records. */
    for (uint32_t i = 0; i < jobs->record_count; i++) {
        const job_info_t *record = &jobs->job_array[i];

        if (record->job_id != (uint32_t)id || !record->nodes || !*record->nodes)
            continue;
        nodes = strdup(record->nodes);
        if (!nodes)
            sf_error_set(error, "out of memory");
        goto done;
    }
    sf_error_set(error, "job %d has no nodes yet", id);
done:
    slurm_free_job_info_msg(jobs);
    return nodes;
}
