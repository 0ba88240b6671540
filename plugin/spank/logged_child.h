/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A child of one of Slurm's processes, under a time limit. What it prints goes to Slurm's log. */
#ifndef SF_SPANK_LOGGED_CHILD_H
#define SF_SPANK_LOGGED_CHILD_H

#include <sys/types.h>

#include "plugin/core/util/error.h"

struct sf_logged_child {
    const char *name;
    pid_t pid;
    int pipe;
    bool ended;
    char line[2048]; /* the one being read, or else the last */
    size_t length;
    long lines;
};

/* Milliseconds on the clock that deadlines refer to. */
long long sf_logged_child_now(void);

/* Starts arguments[0] with none of the job's environment. */
int sf_logged_child_spawn(struct sf_logged_child *child, char *const *arguments,
                          struct sf_error *error);

/* Starts a copy of this process, which calls `function` and ends. `name` is for messages. */
int sf_logged_child_fork(struct sf_logged_child *child, const char *name,
                         void (*function)(const void *), const void *argument,
                         struct sf_error *error);

/* Returns whether the child has ended by the deadline. */
bool sf_logged_child_wait(struct sf_logged_child *child, long long deadline);

/*
 * Kills the child unless it has ended. Returns its exit status, or -1 if it did not exit. `outcome`
 * says which, with the child's last line.
 */
int sf_logged_child_finish(struct sf_logged_child *child, struct sf_error *outcome);

#endif
