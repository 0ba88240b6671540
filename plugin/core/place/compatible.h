/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The largest sets of nodes that can all be in one job, because they share a fabric, rails,
 * rate and partition key, and whatever else the request bounds. Private to placement.
 */
#ifndef SF_PLACE_COMPATIBLE_H
#define SF_PLACE_COMPATIBLE_H

#include "plugin/core/place/tree.h"

struct sf_compatible_set {
    struct sf_member *members; /* the visitor may reorder them */
    int count;
    int bandwidth; /* Gb/s a node */
};

/* Returns 0 to go on. Anything else ends the walk and is its result. */
typedef int sf_compatible_visitor(const struct sf_compatible_set *set, void *context);

/*
 * Visits each set that holds all the required nodes. A node may be in several. Returns 0, what a
 * visitor ended the walk with, or -1 if memory ran out.
 */
int sf_compatible_each(const struct sf_problem *problem, sf_compatible_visitor *visit,
                       void *context);

/* A partition key that all the nodes have, 0 if none is known, or -1 if they share none. */
int sf_compatible_common_pkey(const struct sf_cluster *cluster, const int *nodes, int count);

#endif
