/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The nodes that an export is about: from a map file, or from the controller. */
#ifndef SF_CMD_EXPORT_SELECTION_H
#define SF_CMD_EXPORT_SELECTION_H

#include "plugin/core/cluster/cluster.h"
#include "tools/sfabric/util/command.h"

/* Starts as {0}. */
struct sf_selection {
    struct sf_cluster *cluster;
    int *nodes; /* indexes into the cluster */
    int count;
    struct sf_hostlist asked;   /* the names asked for, sorted; none for all */
    const char **unknown_nodes; /* those of them that the cluster lacks */
    int unknown_count;
};

/*
 * Takes --map and --conf from `args`. `nodes` is a hostlist, or NULL for all. Whatever this
 * returns, the caller calls sf_selection_free.
 */
int sf_selection_load(struct sf_selection *selection, const struct sf_args *args, const char *nodes,
                      struct sf_error *error);
void sf_selection_free(struct sf_selection *selection);

#endif
