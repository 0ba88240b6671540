/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sets of one node's GPUs, as masks, over the graph of their NVLinks. */
#ifndef SF_UTIL_GPU_SET_H
#define SF_UTIL_GPU_SET_H

#include "plugin/core/util/base.h"

static inline int sf_gpu_set_count(uint32_t set)
{
    return __builtin_popcount(set);
}

/* GPUs 0 to count - 1. */
static inline uint32_t sf_gpu_set_first(int count)
{
    return count >= SF_MAX_GPUS ? UINT32_MAX : (1U << count) - 1;
}

/*
 * Splits `set` into the parts that its own GPUs join, ordered by lowest GPU. A path through a GPU
 * outside the set does not count: NCCL relays only through the GPUs of its job. Returns how many.
 */
int sf_gpu_set_split(const uint32_t *peers, uint32_t set, uint32_t parts[SF_MAX_GPUS]);

/* Whether the set is one part, and with `full` whether every pair is linked. */
bool sf_gpu_set_joined(const uint32_t *peers, uint32_t set, bool full);

/* `count` GPUs of `set` that are joined, all-to-all if any such are; 0 if there are none. */
uint32_t sf_gpu_set_pick(const uint32_t *peers, uint32_t set, int count, bool full);

/* The most GPUs that sf_gpu_set_pick can take from `set`. */
int sf_gpu_set_largest(const uint32_t *peers, uint32_t set, bool full);

#endif
