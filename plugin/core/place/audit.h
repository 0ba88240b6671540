/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The last word on an allocation: whether it keeps the promise, and what its nodes are told. */
#ifndef SF_PLACE_AUDIT_H
#define SF_PLACE_AUDIT_H

#include "plugin/core/format/verdict.h"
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

/* The verdict on an allocation that keeps its promise, without a policy; NULL if memory ran out. */
struct sf_verdict *sf_allocation_verdict(const struct sf_problem *problem,
                                         const struct sf_allocation *allocation);

#endif
