/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finding the slow node. An all-reduce runs at its slowest member's pace on every member, so only
 * smaller communicators can tell who that is.
 */
#ifndef SF_CMD_VERIFY_SLOW_H
#define SF_CMD_VERIFY_SLOW_H

#include "plugin/core/util/base.h"

#define SF_SLOW_SHARE 0.8 /* less than this share of a reference is slow */

/*
 * Runs one communicator for each group at once: node i is in group[i], or idle with -1. Sets gbs[i]
 * for each node in a group. Returns 0 or -1.
 */
typedef int sf_slow_measure(void *context, const int *group, double *gbs);

/*
 * Times pairs of the `count` nodes, at least three, and sets best[i] to the most that node i
 * reached. Returns the reference to hold that against: the best of all, but at most `ceiling` if
 * that is not 0. -1 if a measurement or memory failed.
 */
double sf_slow_search(int count, double ceiling, sf_slow_measure *measure, void *context,
                      double *best);

#endif
