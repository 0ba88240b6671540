/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which running jobs must give way, in the order in which Slurm would take them. */
#ifndef SF_PLACE_PREEMPT_H
#define SF_PLACE_PREEMPT_H

#include "plugin/core/place/timeline.h"

/*
 * Finds the placement whose last victim comes earliest among the `candidates`, then likewise its
 * last but one, and so on. Slurm orders them by priority and then by size, so no job is preempted
 * where earlier ones would do, and none that can be spared.
 *
 * `evicted` has room for candidates + 1, and is set for the victims' numbers. `offers`, which must
 * be the problem's, is left as with them gone. Returns as sf_place_choose does.
 */
int sf_preempt_choose(const struct sf_timeline *timeline, const struct sf_problem *problem,
                      struct sf_offer *offers, time_t now, int candidates, bool *evicted,
                      struct sf_placement *placement);

#endif
