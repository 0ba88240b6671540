/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which Slurm release a plugin was built for. Releases are numbers, as SLURM_VERSION_NUM makes. */
#ifndef SF_CMD_DOCTOR_PLUGIN_FILE_H
#define SF_CMD_DOCTOR_PLUGIN_FILE_H

#include "plugin/core/util/error.h"

/* Reads "24.11.5", with any packager's suffix after it. 0 for anything else. */
int sf_release_parse(const char *text);

struct sf_release_name {
    char text[16];
};

struct sf_release_name sf_release_name(int release);

/* The plugin's release, read without running any of its code; or -1. */
int sf_plugin_file_release(const char *path, struct sf_error *error);
/* The same from the file's contents. */
int sf_plugin_image_release(const void *bytes, size_t size);

#endif
