/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which nodes and GPUs keep a job's promise, and which of those placements is best. */
#ifndef SF_PLACE_H
#define SF_PLACE_H

#include "plugin/core/place/fit.h"
#include "plugin/core/place/one_node.h"
#include "plugin/core/place/shape.h"

/*
 * The best placement, in the order of slurm-fabric(7). Returns 1 with `placement` filled, 0 if
 * there is none, and -1 if memory ran out. With a NULL `placement` it only tells whether there is
 * one, which is quicker. Past the budget the placement is a good one, and may not be the best.
 */
int sf_place_choose(const struct sf_problem *problem, struct sf_placement *placement);
void sf_placement_free(struct sf_placement *placement);

/*
 * Calls `visit` with each set of nodes from which any choice keeps the promise, segments and GPUs
 * aside, until it returns true; with `alone`, any one of them. For when Slurm refuses the chosen
 * nodes for a reason of its own. Returns 1 if a visit returned true, 0, or -1 if memory ran out.
 */
typedef bool sf_place_visitor(const int *nodes, int count, bool alone, void *context);
int sf_place_each_scope(const struct sf_problem *problem, sf_place_visitor *visit, void *context);

/* Whether `a` is spread wider than `b`. */
bool sf_spread_wider(const struct sf_spread *a, const struct sf_spread *b);

#endif
