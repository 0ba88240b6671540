/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The nodes that a job takes only if no others will do. */
#ifndef SF_SELECT_PREFERENCE_H
#define SF_SELECT_PREFERENCE_H

#include "plugin/select/job_test.h"

/*
 * Marks, among the test's offers, those that must boot, those outside the job's FLEX reservation,
 * and those in a unit where its launch has failed.
 */
void sf_preference_mark(struct sf_job_test *test);

#endif
