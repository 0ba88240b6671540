/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The map together with the fabrics that need no scan: those declared, and those assumed. */
#ifndef SF_CMD_SCAN_JOIN_H
#define SF_CMD_SCAN_JOIN_H

#include "plugin/core/cluster/cluster.h"
#include "tools/sfabric/scan/host_index.h"

/* The cluster without a controller: the nodes of the map and those that `conf` gives a fabric. */
struct sf_cluster *sf_join_offline(const struct sf_map *map, const struct sf_conf *conf,
                                   struct sf_error *error);

/*
 * A copy of `map`, plus each node of the index that has a place in `cluster` and none in `map`.
 * It is for showing: the controller works those places out anew as nodes and fabric.conf change.
 */
struct sf_map *sf_join_map(const struct sf_map *map, const struct sf_cluster *cluster,
                           const struct sf_host_index *host_index, struct sf_error *error);

#endif
