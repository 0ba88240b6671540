/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The record of what one slurmctld has loaded. Each controller, in standby too, keeps its own in
 * StateSaveLocation, where `sfabric doctor` reads them. It needs no Slurm.
 */
#ifndef SF_FORMAT_LOADED_H
#define SF_FORMAT_LOADED_H

#include <limits.h>

#include "plugin/core/util/error.h"

#define SF_SAVED_CONF_NAME "fabric.conf.saved" /* in StateSaveLocation */

/* Where the settings in force came from. */
enum sf_conf_origin {
    SF_CONF_FROM_NOWHERE,  /* the file is bad, and no good one is known */
    SF_CONF_FROM_DEFAULTS, /* the site has no settings */
    SF_CONF_FROM_FILE,
    SF_CONF_FROM_SAVED, /* the last good file, since the present one is bad or gone */
};

struct sf_loaded {
    char path[PATH_MAX]; /* of this controller's fabric.conf */
    enum sf_conf_origin origin;
    uint64_t digest;            /* of the settings in force, as sf_conf_outline gives it */
    struct sf_error problem;    /* why the file is not in use, or "" */
    struct sf_error save_error; /* why the saved copy is out of date, or "" */
    bool has_map;
};

/* "none", "defaults", "file" or "saved". */
const char *sf_conf_origin_key(enum sf_conf_origin origin);

/* `controller` counts the SlurmctldHost lines from 0. Each returns 0 or -1. */
int sf_loaded_write(const struct sf_loaded *loaded, const char *directory, int controller,
                    struct sf_error *error);
int sf_loaded_read(struct sf_loaded *loaded, const char *directory, int controller,
                   struct sf_error *error);

#endif
