/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/gpu_set.h"

#include <sys/param.h>

/* Real wirings need a few hundred steps; the bound keeps a made-up one from stalling slurmctld. */
#define CLIQUE_STEPS 20000

static uint32_t lowest(uint32_t set)
{
    return set & -set;
}

static uint32_t neighbours(const uint32_t *peers, uint32_t set)
{
    uint32_t reached = 0;

    for (; set; set &= set - 1)
        reached |= peers[__builtin_ctz(set)];
    return reached;
}

int sf_gpu_set_split(const uint32_t *peers, uint32_t set, uint32_t parts[SF_MAX_GPUS])
{
    int count = 0;

    while (set) {
        uint32_t part = 0;

        for (uint32_t edge = lowest(set); edge; edge = neighbours(peers, edge) & set & ~part)
            part |= edge;
        parts[count++] = part;
        set &= ~part;
    }
    return count;
}

bool sf_gpu_set_joined(const uint32_t *peers, uint32_t set, bool full)
{
    uint32_t parts[SF_MAX_GPUS];

    if (!full)
        return sf_gpu_set_split(peers, set, parts) <= 1;
    for (uint32_t rest = set; rest; rest &= rest - 1)
        if (set & ~lowest(rest) & ~peers[__builtin_ctz(rest)])
            return false;
    return true;
}

/* `count` GPUs of `set` with every pair linked; 0 if there are none, or the steps run out. */
static uint32_t find_clique(const uint32_t *peers, uint32_t set, int count, int *steps)
{
    for (; sf_gpu_set_count(set) >= count; set &= set - 1) {
        --*steps;
        if (*steps <= 0)
            break;
        if (count == 1)
            return lowest(set);

        uint32_t linked = set & ~lowest(set) & peers[__builtin_ctz(set)];
        uint32_t rest = find_clique(peers, linked, count - 1, steps);

        if (rest)
            return rest | lowest(set);
    }
    return 0;
}

/* Grows a set within one part, each time by the GPU with most links into it. */
static uint32_t grow(const uint32_t *peers, uint32_t part, int count)
{
    uint32_t set = lowest(part);

    for (int size = 1; size < count; size++) {
        uint32_t best = 0;
        int most = -1;

        for (uint32_t rest = neighbours(peers, set) & part & ~set; rest; rest &= rest - 1) {
            int links = sf_gpu_set_count(peers[__builtin_ctz(rest)] & set);

            if (links > most) {
                most = links;
                best = lowest(rest);
            }
        }
        set |= best;
    }
    return set;
}

uint32_t sf_gpu_set_pick(const uint32_t *peers, uint32_t set, int count, bool full)
{
    uint32_t parts[SF_MAX_GPUS];
    int steps = CLIQUE_STEPS;

    if (count <= 0)
        return 0;

    uint32_t clique = find_clique(peers, set, count, &steps);

    if (clique || full)
        return clique;

    int part_count = sf_gpu_set_split(peers, set, parts);

    for (int i = 0; i < part_count; i++)
        if (sf_gpu_set_count(parts[i]) >= count)
            return grow(peers, parts[i], count);
    return 0;
}

int sf_gpu_set_largest(const uint32_t *peers, uint32_t set, bool full)
{
    uint32_t parts[SF_MAX_GPUS];
    int part_count = sf_gpu_set_split(peers, set, parts);
    int largest = 0;

    for (int i = 0; i < part_count; i++) {
        int size = sf_gpu_set_count(parts[i]);

        if (!full || sf_gpu_set_joined(peers, parts[i], true))
            largest = MAX(largest, size);
        while (largest < size && sf_gpu_set_pick(peers, parts[i], largest + 1, true))
            largest++;
    }
    return largest;
}
