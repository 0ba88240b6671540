/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/cluster/build.h"

const union sf_cluster_zeroes sf_cluster_zeroes = {.bytes = {0}};

const void *sf_cluster_keep(struct sf_build *build, const void *bytes, size_t length)
{
    const void *copy = sf_intern_keep(build->cluster->strings, bytes, length);

    if (copy)
        return copy;
    build->failed = true;
    return &sf_cluster_zeroes;
}
