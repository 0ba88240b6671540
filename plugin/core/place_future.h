/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What running jobs hold, and when a placement will be free. */
#ifndef SF_PLACE_FUTURE_H
#define SF_PLACE_FUTURE_H

#include <time.h>

#include "plugin/core/place.h"

/* One running job's part of one node. */
struct sf_holding {
    int node;
    time_t end;
    uint64_t memory;
    uint32_t gpus;
    uint16_t cpus;
    bool whole;       /* nobody else may use the node */
    bool in_turns;    /* the job would share the node with it by suspending one or the other */
    bool preemptable; /* by the job being placed */
};

struct sf_future {
    const struct sf_offer *empty; /* the offers if no job ran */
    const struct sf_holding *holdings;
    int holding_count;
};

/* Fills `offers` for `node_count` nodes as at `when`; with `preempt`, less preemptable jobs. */
void sf_future_offers(const struct sf_future *future, int node_count, time_t when, bool preempt,
                      struct sf_offer *offers);

/*
 * The first time from `from` on with a placement no wider than `bound`, which may be NULL.
 * `offers`, which must be the problem's, is left as at that time. Returns 1, 0 if there is never
 * one, or -1 if memory ran out.
 */
int sf_future_earliest(const struct sf_future *future, const struct sf_problem *problem,
                       struct sf_offer *offers, time_t from, const struct sf_spread *bound,
                       time_t *when);

#endif
