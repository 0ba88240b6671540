/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Groups what shares most of its switches: hosts into units, and units into pods. */
#ifndef SF_CMD_SCAN_GROUP_H
#define SF_CMD_SCAN_GROUP_H

#include "plugin/core/util/base.h"

struct sf_group_item {
    int *switches; /* one entry per cable; sf_group_items sorts them */
    int count;
    int size;  /* larger items start groups first */
    int hint;  /* its group in the last map, or -1; settles an even split */
    int group; /* the result */
};

/*
 * The commonest ways of being cabled start the groups, and the rest join the group that holds most
 * of their cables. Exact matching would split a group at its first fault, and joining whatever
 * shares a switch would merge two at their first swapped cable.
 *
 * Items come in the order of their names, and groups are numbered by their first item. Returns how
 * many there are, or -1 if memory ran out.
 */
int sf_group_items(struct sf_group_item *items, int count, int switch_count);

#endif
