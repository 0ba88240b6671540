/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One plugin's picture of the controller: fabric.conf, the map, and the cluster made of them and
 * the nodes' Extra. No hook tells of a change, so each use looks for one. A file that cannot be
 * read is logged once and leaves the last good one in use.
 */
#ifndef SF_VIEW_H
#define SF_VIEW_H

#include "plugin/core/cluster.h"
#include "plugin/slurm/internal.h"

struct sf_view {
    const struct sf_conf *conf;       /* NULL if fabric.conf is bad and never was good */
    const struct sf_cluster *cluster; /* NULL then too, and if it could not be made */
    const char *problem;              /* why `cluster` is NULL */
    const char *map_problem;          /* why there is no map at all, or NULL */
    unsigned generation;              /* changes when the cluster's indexes may have */
};

enum sf_view_need {
    SF_VIEW_POLICY,    /* only `conf`, up to a second old: cheap enough for any job */
    SF_VIEW_CONF,      /* only `conf`, as it is now */
    SF_VIEW_AS_TESTED, /* everything, as the job test under the same locks saw it */
    SF_VIEW_CLUSTER,   /* everything, as it is now */
};

/* Locks the view and brings it up to date. The caller holds Slurm's configuration and node locks.
 */
const struct sf_view *sf_view_acquire(enum sf_view_need need);
/* SF_VIEW_CLUSTER for a job test: the facts of nodes not on offer may be up to a second old. */
const struct sf_view *sf_view_acquire_for(bitstr_t *offered);
void sf_view_release(void);

/* Writes each node's place into its Extra. The caller holds the node write lock, and not the view.
 */
void sf_view_publish(void);

void sf_view_fini(void);

#endif
