/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --constraint, as far as it can be judged one node at a time. */
#ifndef SF_UTIL_CONSTRAINT_H
#define SF_UTIL_CONSTRAINT_H

#include <stdbool.h>

/*
 * False only if a node with these comma-separated features can be no part of such a job. Brackets
 * and counts speak of the job's nodes together, so an expression with them admits every node. So
 * does one of more than 256 characters.
 */
bool sf_constraint_admits(const char *expression, const char *features);

#endif
