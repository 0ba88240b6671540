/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Slurm's lists of resources: a job's TRES, such as "gres/gpu:a100:2,gres/nic=1", and a node's
 * GRES, such as "gpu:a100:4(S:0-1),shard:8". A list is untrusted, and may be NULL.
 */
#ifndef SF_UTIL_TRES_H
#define SF_UTIL_TRES_H

#include "plugin/core/util/text.h"

/* More of anything than a job can get. Larger counts are read as this. */
#define SF_TRES_HUGE (1 << 30)

struct sf_tres_item {
    const char *text; /* in the list, after any prefix; not terminated */
    size_t length;
    bool has_gres_prefix; /* "gres:" or "gres/", by Slurm's release */
};

struct sf_tres_node_gpus {
    char type[SF_NAME_SIZE]; /* the field after "gpu:"; "" if there is none, or it is the count */
    int count;               /* 1 unless `has_count` */
    bool has_count;
};

/* Reads the item at `*cursor`, which starts as the list, and moves on. False at the end. */
bool sf_tres_next(const char **cursor, struct sf_tres_item *item);

/* The same for the items of a node's list that are GPUs. */
bool sf_tres_next_node_gpus(const char **cursor, struct sf_tres_node_gpus *gpus);

/* How many GPUs a job's `list` names. If any, sets `type`: "" for several or none. */
int sf_tres_count_gpus(const char *list, char type[SF_NAME_SIZE]);

/* Appends a job's `list` with `count` in place of the count of its first GPUs. */
void sf_tres_replace_gpus(const char *list, int count, struct sf_text *text);

#endif
