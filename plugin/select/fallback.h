/* SPDX-License-Identifier: GPL-2.0-or-later */
/* cons_tres's own choices, held against the promise. */
#ifndef SF_SELECT_FALLBACK_H
#define SF_SELECT_FALLBACK_H

#include "plugin/select/job_test.h"

/*
 * For when cons_tres does not agree with the core: lets it choose, until no answer could be better
 * than test->best.
 */
void sf_fall_back(struct sf_job_test *test);

#endif
