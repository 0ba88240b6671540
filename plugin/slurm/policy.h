/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which fabric.conf is in force: the file while it is good, and otherwise the last good one, which
 * is kept in StateSaveLocation for the next start and for the other controllers. A file of no bytes
 * counts as absent. These functions use the file system, so only the reader's thread calls them.
 */
#ifndef SF_SLURM_POLICY_H
#define SF_SLURM_POLICY_H

#include "plugin/core/config/conf.h"
#include "plugin/core/format/loaded.h"
#include "plugin/slurm/watch.h"

/* Starts as {0}, with the two watches set up. */
struct sf_policy_file {
    struct sf_watch own;
    struct sf_watch saved;

    /* The file as last read. */
    bool absent;
    bool may_bind; /* it is bad, and may hold a default request that is meant to be enforced */
    uint64_t fingerprint;
    struct sf_error problem; /* "" if it is good */

    /* What is in force. */
    bool settled; /* the first reading is over */
    enum sf_conf_origin origin;
    char *text; /* NULL if no good file is known */
    size_t length;
    uint64_t digest;
    bool report_only;
    bool saved_is_new; /* the last update took it from the saved copy */

    struct sf_error saved_problem; /* why a saved copy that exists is of no use, or "" */
    bool unsaved;
    double save_at;
    struct sf_error save_error;
};

/*
 * Reads what has changed. Returns whether anything has. `*conf` is set to new
 * settings, which the caller owns, or to NULL if those in force stay.
 */
bool sf_policy_update(struct sf_policy_file *policy, bool in_control, struct sf_conf **conf);

/* Logs what the last update found. */
void sf_policy_log(const struct sf_policy_file *policy);

/* Writes the saved copy if it is out of date. Returns whether `save_error` changed. */
bool sf_policy_save(struct sf_policy_file *policy);

void sf_policy_free(struct sf_policy_file *policy);

#endif
