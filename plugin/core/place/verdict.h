/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the nodes of an allocation are told. */
#ifndef SF_PLACE_VERDICT_H
#define SF_PLACE_VERDICT_H

#include "plugin/core/format/verdict.h"
#include "plugin/core/place/audit.h"

/* The verdict on an allocation that keeps its promise, without a policy; NULL if memory ran out. */
struct sf_verdict *sf_allocation_verdict(const struct sf_problem *problem,
                                         const struct sf_allocation *allocation);

#endif
