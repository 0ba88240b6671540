/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Settles greedily what the knapsack cannot afford to search. Private to placement. */
#ifndef SF_PLACE_NARROW_H
#define SF_PLACE_NARROW_H

#include "plugin/core/place/field.h"

/*
 * Marks members as required and drops others, until the rest can be searched in about `steps`. A
 * choice that was possible stays possible.
 */
void sf_narrow(struct sf_field *field, int64_t steps);

#endif
