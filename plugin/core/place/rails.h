/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For rails=N: the sets of rails that a job's nodes could have in common. Private to placement. */
#ifndef SF_PLACE_RAILS_H
#define SF_PLACE_RAILS_H

#include "plugin/core/place/tree.h"

#define SF_MAX_RAIL_SETS 256 /* all that 8 rails can make */
#define SF_MAIN_RAIL_SETS 2

/*
 * Lists the sets that enough of the members have healthy, and returns how many. The first
 * SF_MAIN_RAIL_SETS are those with the most rails and the most nodes. The set 0 stands for "any".
 */
int sf_rails_list(const struct sf_problem *problem, const struct sf_member *members, int count,
                  uint64_t sets[SF_MAX_RAIL_SETS]);

#endif
