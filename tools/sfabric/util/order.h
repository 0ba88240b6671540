/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For sorting growing arrays. */
#ifndef SF_CMD_UTIL_ORDER_H
#define SF_CMD_UTIL_ORDER_H

#include "plugin/core/util/array.h"

/* qsort, for an array that may still be NULL. */
#define SF_SORT(array, count, compare) \
    ((count) > 1 ? qsort(array, (size_t)(count), sizeof(*(array)), compare) : (void)0)

/* -1, 0 or 1. */
#define SF_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#endif
