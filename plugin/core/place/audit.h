/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether an allocation keeps the promise. It shares no reasoning with the choice of nodes. */
#ifndef SF_PLACE_AUDIT_H
#define SF_PLACE_AUDIT_H

#include "plugin/core/place/place.h"

/* What Slurm is about to give the job. */
struct sf_allocation {
    const int *nodes;
    const uint32_t *gpus; /* of each of those nodes */
    int count;
};

/*
 * Tests the allocation itself against the request, however it was chosen. `problem` needs only its
 * cluster, request, component and scope. On false, `why` says what is broken.
 */
bool sf_allocation_keeps(const struct sf_problem *problem, const struct sf_allocation *allocation,
                         struct sf_error *why);

/* The request without the parts that this allocation has no use for. */
struct sf_request sf_allocation_promise(const struct sf_problem *problem,
                                        const struct sf_allocation *allocation);

/* Whether, under that promise, NVLink alone has to join the job's nodes. */
bool sf_allocation_needs_domain(const struct sf_problem *problem, const struct sf_request *promise,
                                const struct sf_allocation *allocation);

/* The positions of the rails that are healthy on all its nodes. */
uint64_t sf_allocation_common_rails(const struct sf_cluster *cluster,
                                    const struct sf_allocation *allocation);

#endif
