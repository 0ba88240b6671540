/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Slurm's own configuration files, line by line; libslurm offers no reader for most of them. */
#ifndef SF_CMD_UTIL_SLURM_FILE_H
#define SF_CMD_UTIL_SLURM_FILE_H

#include <limits.h>

#include "plugin/core/util/error.h"

struct sf_slurm_line {
    const char *text; /* continuations joined, comment removed, trimmed, never empty */
    const char *path;
    int number;
};

/* Returns 0 to go on, or -1 with a message. */
typedef int sf_slurm_file_visit(void *context, const struct sf_slurm_line *line,
                                struct sf_error *error);

/* Visits each line of `path` and of the files that it includes. */
int sf_slurm_file_read(const char *path, sf_slurm_file_visit *visit, void *context,
                       struct sf_error *error);

/* Writes the path of `name` as seen from the file `beside`; an absolute name stays as it is. */
void sf_slurm_file_locate(char path[PATH_MAX], const char *beside, const char *name);

/* The value of Key=, in any letter case, without quotes; or NULL. The caller frees it. */
char *sf_slurm_line_value(const struct sf_slurm_line *line, const char *key);

#endif
