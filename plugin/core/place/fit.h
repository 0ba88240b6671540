/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether one node can be part of a job. */
#ifndef SF_PLACE_FIT_H
#define SF_PLACE_FIT_H

#include "plugin/core/place/shape.h"

/*
 * Why not, in the order tested: a later reason means that the node came closer. Each _OPTION stands
 * for as many reasons as there are options: add the option's index.
 */
enum sf_unfit {
    SF_FITS,
    SF_UNFIT_ABSENT,    /* not offered, or outside the scope */
    SF_UNFIT_RESOURCES, /* Slurm's own count of CPUs, memory or GPUs */
    SF_UNFIT_NO_NETWORK,
    SF_UNFIT_LAYER,
    SF_UNFIT_NETWORK_OPTION,
    SF_UNFIT_NO_DOMAIN = SF_UNFIT_NETWORK_OPTION + SF_MAX_OPTIONS,
    SF_UNFIT_GROUP,
    SF_UNFIT_NVLINK_OPTION,
    /* These pass when a fault heals or a fact arrives. */
    SF_UNFIT_UNPUBLISHED = SF_UNFIT_NVLINK_OPTION + SF_MAX_OPTIONS,
    SF_UNFIT_UNPLACED,
    SF_UNFIT_NVLINK_UNKNOWN,
    SF_UNFIT_GRES,
    SF_UNFIT_RAILS_DEGRADED,
    SF_UNFIT_DEGRADED_OPTION,
    SF_UNFIT_NVLINK_DEGRADED = SF_UNFIT_DEGRADED_OPTION + SF_MAX_OPTIONS,
    SF_UNFIT_CANNOT_CHECK,
};

/* How many of the job's tasks the node has room for. */
int sf_fit_tasks(const struct sf_shape *shape, const struct sf_offer *offer);

/*
 * Tests a node as the job's only one (`alone`), or as one of several. If it fits, `capacity` is its
 * share of the demand.
 */
enum sf_unfit sf_fit_node(const struct sf_problem *problem, int index, bool alone, int *capacity);

/* Appends what a node is or has, as in "a01 has no InfiniBand". */
void sf_fit_describe(const struct sf_problem *problem, int index, enum sf_unfit unfit,
                     struct sf_text *text);

/* The most GPUs of the node that the job could have in one NVLink group. */
int sf_fit_group_size(const struct sf_problem *problem, int node);

/*
 * The GPUs of `node` that the job may be given, so that any `count` of them that Slurm takes are in
 * one NVLink group. `option` 0 is the best fit, and higher ones are the other groups; 0 past them.
 */
uint32_t sf_place_gpus(const struct sf_problem *problem, int node, int count, int option);

/* How many GPUs the job may take on a node that fits it. */
int sf_place_gpus_wanted(const struct sf_problem *problem, int node);

/* Whether a node, as it is now, could be one of a job's for this request. If not, says why. */
bool sf_cluster_node_serves(const struct sf_cluster *cluster, int node,
                            const struct sf_request *request, struct sf_error *why);

#endif
