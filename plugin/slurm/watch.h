/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Files that are read again when they change. inotify tells at once of a local writer that has
 * finished. Any other change, as over NFS or behind a link, is found by polling, and counts once
 * the file has stood still, so that a half-written one is passed over.
 *
 * These functions block for as long as the file system does.
 */
#ifndef SF_SLURM_WATCH_H
#define SF_SLURM_WATCH_H

#include <limits.h>
#include <time.h>

#include "plugin/core/util/error.h"

/* What tells one version of a file from the next. */
struct sf_stamp {
    uint64_t inode;
    int64_t size;
    struct timespec changed;
    int64_t failure; /* errno */
};

/* Starts as {.events = the descriptor from sf_watch_open}. */
struct sf_watch {
    int events;
    char path[PATH_MAX];
    struct sf_stamp seen;
    double due_at; /* when to read it next; 0 for not until it changes */
    bool read_once;
    bool urgent; /* read it without waiting for it to stand still */
};

struct sf_content {
    char *text; /* the caller frees it; NULL if the file could not be read */
    size_t length;
    int failure; /* errno then */
    struct sf_error problem;
};

/* A descriptor that watches share, or -1, which leaves them to polling. The caller closes it. */
int sf_watch_open(void);

/* Names the file. Under a new name it is read at the next call. */
void sf_watch_set_path(struct sf_watch *watch, const char *path);

/* Fills `content` and returns true if the file is new, changed or due for a retry. */
bool sf_watch_read(struct sf_watch *watch, size_t limit, struct sf_content *content);

/* Has the file read again in a few seconds even if it does not change. */
void sf_watch_retry(struct sf_watch *watch);

/* Sleeps until one of the files has been written, or it is time to poll. */
void sf_watch_wait(struct sf_watch *const *watches, int count);

/* Seconds on the monotonic clock. */
double sf_watch_clock(void);

#endif
