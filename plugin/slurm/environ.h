/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Slurm's counted arrays of NAME=value: a job's environment, and its spank_job_env. */
#ifndef SF_SLURM_ENVIRON_H
#define SF_SLURM_ENVIRON_H

#include "plugin/core/format/verdict.h"

/* Set in spank_job_env by job_submit: the job gave no request, and the site has defaults. */
#define SF_DEFAULT_VARIABLE "FABRIC_DEFAULT"
/* Set there under Mode=report, so that the nodes change nothing and stop nothing. */
#define SF_REPORT_VARIABLE "FABRIC_REPORT_ONLY"

/* The last value of `name`, or NULL. */
const char *sf_environ_get(char *const *entries, uint32_t count, const char *name);

/* Sets `name`, or with a NULL `value` removes it. Keeps the array terminated. */
void sf_environ_set(char ***entries, uint32_t *count, const char *name, const char *value);

/* The text of --fabric in a spank_job_env, or NULL. */
const char *sf_environ_request(char *const *entries, uint32_t count);

/* The whole verdict in a spank_job_env, which the caller destroys; NULL if there is none. */
struct sf_verdict *sf_environ_verdict(char *const *entries, uint32_t count);

/* Puts a verdict in a spank_job_env that has none. SF_VERDICT_VARIABLE is then set. */
int sf_environ_set_verdict(char ***entries, uint32_t *count, const struct sf_verdict *verdict,
                           struct sf_error *error);

/* Removes from a spank_job_env every name that only the controller may set, but for `keep`. */
void sf_environ_strip(char **entries, uint32_t *count, const char *keep);

#endif
