/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whole files, read under a size limit and replaced in one step. */
#ifndef SF_UTIL_FILE_H
#define SF_UTIL_FILE_H

#include <sys/types.h>

#include "plugin/core/util/error.h"

/*
 * The contents of `path` with a NUL added; the caller frees them. `length` may be NULL. NULL, with
 * errno and a message that names the file, if it cannot be read or has more than `limit` bytes.
 * Pipes are read to their end.
 */
char *sf_file_read(const char *path, size_t limit, size_t *length, struct sf_error *error);

/* As sf_file_read, but refuses anything other than a regular file, so it never blocks a daemon. */
char *sf_file_read_regular(const char *path, size_t limit, size_t *length, struct sf_error *error);

/*
 * Replaces `path` through a temporary file beside it, so that readers, and a failure such as a full
 * disk, see the old contents or the new. Returns 0 or -1.
 */
int sf_file_replace(const char *path, const char *data, size_t length, mode_t mode,
                    struct sf_error *error);

#endif
