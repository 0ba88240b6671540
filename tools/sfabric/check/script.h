/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a job script sets and asks for, read without running any of it. */
#ifndef SF_CMD_CHECK_SCRIPT_H
#define SF_CMD_CHECK_SCRIPT_H

#include "plugin/core/config/request.h"
#include "plugin/core/env/settings.h"

#define SF_SCRIPT_LIMIT (4 << 20) /* Slurm's own default */

struct sf_script {
    bool has_request;
    struct sf_request request;
    bool one_node;
    int gpus_per_task_line; /* of a --gpus-per-task without task sharing, or 0 */
};

/*
 * Applies the script's assignments to `settings`, which hold the environment that it starts in.
 * Every value that some program would be started with is kept. -1 with "PATH:LINE: ...".
 */
int sf_script_parse(struct sf_script *script, struct sf_settings *settings, const char *text,
                    size_t length, const char *path, struct sf_error *error);
/* The same for the file at `path`. */
int sf_script_load(struct sf_script *script, struct sf_settings *settings, const char *path,
                   struct sf_error *error);

#endif
