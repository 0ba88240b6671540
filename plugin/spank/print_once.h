/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What has been said to a job on this node, shared by all its steps and tasks. */
#ifndef SF_SPANK_PRINT_ONCE_H
#define SF_SPANK_PRINT_ONCE_H

#include "plugin/core/util/base.h"

/* As root, before the tasks fork. They inherit a mapping, which ends when they exec. */
void sf_print_once_open(uint32_t job_id);

/* True for exactly one of the callers with this key; for all of them if nothing can be kept. */
bool sf_print_once(uint64_t key);

#endif
