/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The thread that reads fabric.conf and the map. It makes all our file system calls in slurmctld,
 * and never holds one of Slurm's locks. No function here uses the file system or waits for it,
 * unless it says so.
 */
#ifndef SF_SLURM_READER_H
#define SF_SLURM_READER_H

#include "plugin/core/config/conf.h"
#include "plugin/core/format/map.h"

/* What has been read. Starts as {0}; its holder owns `conf` and `map`. */
struct sf_files {
    unsigned serial;
    struct sf_conf *conf; /* NULL until there are settings */
    struct sf_map *map;   /* NULL until there is a good one */
    bool conf_tried;      /* the first reading of each is over, well or badly */
    bool map_tried;
    bool never_good; /* there is a bad fabric.conf, and no good one is known */
    bool may_bind;   /* and it may hold a default request that is meant to be enforced */
    struct sf_error conf_problem;
    struct sf_error map_problem;
};

struct sf_reader;

/* NULL, with a line in the log, if the thread cannot be started. */
struct sf_reader *sf_reader_start(const char *conf_path, const char *state_directory);

/* Waits at most that long for the first reading of the files. Not under Slurm's locks. */
void sf_reader_await(struct sf_reader *reader, int seconds);

/* Follows a change of StateSaveLocation, which 22.05 makes without starting anew. */
void sf_reader_set_state_directory(struct sf_reader *reader, const char *directory);

/* A number that changes when there is something new to take. */
unsigned sf_reader_serial(struct sf_reader *reader);

/* Brings `files` up to date. Returns whether its `conf` or `map` was replaced. */
bool sf_reader_take(struct sf_reader *reader, struct sf_files *files);

/* Tells the thread to end, and to free the reader when it does. `reader` may be NULL. */
void sf_reader_stop(struct sf_reader *reader);

#endif
