/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A machine as a tar archive of the files that probe and check read. */
#ifndef SF_CMD_PROBE_CAPTURE_H
#define SF_CMD_PROBE_CAPTURE_H

#include "plugin/core/util/error.h"

/* Writes the machine below `root` ("" for this one) to `path`, compressed. */
int sf_capture_write(const char *root, const char *path, struct sf_error *error);

/* Whether `path` is a regular file that starts as a tar or gzip file does. */
bool sf_capture_is_archive(const char *path);

/* Unpacks an archive and returns its root, which lasts until the program exits; or NULL. */
const char *sf_capture_unpack(const char *path, struct sf_error *error);

#endif
