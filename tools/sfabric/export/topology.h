/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cluster in the forms that Slurm and MPI launchers read. Each call reorders the nodes. */
#ifndef SF_CMD_EXPORT_TOPOLOGY_H
#define SF_CMD_EXPORT_TOPOLOGY_H

#include "tools/sfabric/export/selection.h"

/* For topology/tree: a leaf for each unit, a switch for each pod, and a root for each fabric. */
void sf_topology_tree(struct sf_selection *selection, struct sf_text *text);
/* For topology/block: a block for each NVLink domain, and for each unit where there are none. */
void sf_topology_blocks(struct sf_selection *selection, struct sf_text *text);
/* Both of those and a flat one; the cluster's default is the tree, or with `block` the blocks. */
void sf_topology_yaml(struct sf_selection *selection, bool block, struct sf_text *text);

/* Sorts by fabric, pod and unit, but never splits an NVLink domain. -1 if memory ran out. */
int sf_topology_sort_ranks(struct sf_selection *selection);

#endif
