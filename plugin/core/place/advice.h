/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The nearest requests that would run. Private to placement. */
#ifndef SF_PLACE_ADVICE_H
#define SF_PLACE_ADVICE_H

#include "plugin/core/place/place.h"

/*
 * Appends a sentence such as "Try -N 8, or --fabric=roce". Every suggestion has been placed on the
 * problem's offers. `most` is the size of the largest set.
 */
void sf_advice_format(const struct sf_problem *problem, int most, struct sf_text *text);

#endif
