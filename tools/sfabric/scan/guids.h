/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds things by GUID. A dump asks twice per line, so unlike intern.h this keeps keys in the table
 * itself: one cache miss per lookup is what keeps a large scan linear.
 */
#ifndef SF_CMD_SCAN_GUIDS_H
#define SF_CMD_SCAN_GUIDS_H

#include "plugin/core/util/base.h"

/* Starts as {0}. */
struct sf_guids {
    struct sf_guid_slot *slots;
    uint32_t size;
    uint32_t used;
};

/* The index kept for `guid`, which is not 0; if it is new, `index`. -1 if memory ran out. */
int sf_guids_add(struct sf_guids *guids, uint64_t guid, int index);
/* The index kept for `guid`, or -1. */
int sf_guids_find(const struct sf_guids *guids, uint64_t guid);
void sf_guids_free(struct sf_guids *guids);

#endif
