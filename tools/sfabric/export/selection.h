/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cluster that an export is about: from a map file, or from the controller. */
#ifndef SF_CMD_EXPORT_SELECTION_H
#define SF_CMD_EXPORT_SELECTION_H

#include "tools/sfabric/export/topology.h"
#include "tools/sfabric/util/command.h"

/* Starts as {0}. */
struct sf_view {
    struct sf_cluster *cluster;
    struct sf_selection selection;
    struct sf_hostlist asked; /* the names asked for, sorted; none for all */
    const char **strangers;   /* those of them that the cluster lacks */
    int stranger_count;
};

/* Takes --map and --conf from `args`. `nodes` is a hostlist, or NULL for all. */
int sf_view_open(struct sf_view *view, const struct sf_args *args, const char *nodes,
                 struct sf_error *error);
void sf_view_close(struct sf_view *view);

/* The type that the controller has for a node's GPUs. False if there is not exactly one. */
bool sf_view_gpu_type(const char *node, char type[SF_NAME_SIZE]);

/* The hostlist of a running job, which the caller frees; or NULL. */
char *sf_view_job_nodes(const char *job, struct sf_error *error);

#endif
