/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which lines a job has been shown on this node. All its steps and tasks share the record. */
#ifndef SF_SPANK_PRINT_ONCE_H
#define SF_SPANK_PRINT_ONCE_H

#include "plugin/core/util/base.h"

/* Of the file beside the job's launch record. An epilog must find those of earlier releases. */
#define SF_PRINT_ONCE_ENDING "said"

/*
 * As root, before the tasks fork. They inherit a mapping, which ends when they exec. Pass 0 for a
 * job without a launch record, as no epilog may remove its file; then only this step's tasks share.
 */
void sf_print_once_open(uint32_t job_id);

/* True for exactly one of the callers with this key; for all of them if nothing can be kept. */
bool sf_print_once(uint64_t key);

#endif
