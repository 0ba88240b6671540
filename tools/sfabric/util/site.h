/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The Slurm installation that the command runs beside, through Slurm's public API. libslurm exits
 * when it finds no configuration, so no other file calls the controller before sf_site_connect.
 */
#ifndef SF_CMD_UTIL_SITE_H
#define SF_CMD_UTIL_SITE_H

#include "plugin/core/cluster/cluster.h"
#include "plugin/slurm/api.h"

/* The path of slurm.conf ($SLURM_CONF, the usual places, configless), or NULL if there is none. */
const char *sf_site_slurm_conf(void);

/* Initialises libslurm, once. -1 if there is no slurm.conf or libslurm refuses it. */
int sf_site_connect(struct sf_error *error);

/* Connects, and tries each controller once. -1 if none of them answers. */
int sf_site_ping(struct sf_error *error);

/* fabric.conf from `path`, which must exist; or with NULL from beside slurm.conf, or defaults. */
struct sf_conf *sf_site_conf(const char *path, struct sf_error *error);

/* Where the controller reads its map: MapFile=, or in StateSaveLocation. The caller frees it. */
char *sf_site_map_path(const struct sf_conf *conf, struct sf_error *error);

/* All the controller's nodes; the caller passes them to slurm_free_node_info_msg. */
node_info_msg_t *sf_site_nodes(struct sf_error *error);

/* sf_cluster_create over those nodes, in their order. `map` and `conf` may be NULL. */
struct sf_cluster *sf_site_cluster(const node_info_msg_t *nodes, const struct sf_map *map,
                                   const struct sf_conf *conf, struct sf_error *error);

/* This node's name in Slurm: $SLURMD_NODENAME, or the short host name. */
const char *sf_site_node_name(void);

#endif
