/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of a job's prolog that runs in the command, as `sfabric check --launch JOB`. */
#ifndef SF_CMD_LAUNCH_PROLOG_H
#define SF_CMD_LAUNCH_PROLOG_H

#include "tools/sfabric/util/command.h"

/*
 * Completes the job's record, and acts on a fault. What it prints goes to slurmd's log. If it
 * leaves the record unchecked, the SPANK prolog stops the job.
 */
enum sf_exit sf_prolog_run(uint32_t job_id);

#endif
