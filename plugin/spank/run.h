/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs our command from one of Slurm's processes. */
#ifndef SF_SPANK_RUN_H
#define SF_SPANK_RUN_H

#include "plugin/core/error.h"

/*
 * Runs arguments[0] with none of the job's environment, and passes what it prints to Slurm's log.
 * Returns -1 if it does not start, dies, or is not done within `seconds`.
 */
int sf_spank_run(char *const *arguments, int seconds, struct sf_error *error);

#endif
