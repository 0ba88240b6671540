/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The #SBATCH lines of a job's script, which is untrusted. It needs no Slurm. */
#ifndef SF_CONFIG_SBATCH_H
#define SF_CONFIG_SBATCH_H

#include "plugin/core/util/text.h"

/*
 * Finds the last --fabric among the #SBATCH lines before the script's first command, and before
 * the second component of a heterogeneous job. Returns whether there is one, with its value in
 * `value`, which starts as {0} and which the caller frees. `script` may be NULL. Takes linear time.
 */
bool sf_sbatch_find_request(const char *script, struct sf_text *value);

#endif
