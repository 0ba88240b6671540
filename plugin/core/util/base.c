/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/base.h"

#include <strings.h>

static const struct {
    const char *key;
    const char *name;
} layers[] = {
    [SF_LAYER_UNKNOWN] = {"unknown", "RDMA"},
    [SF_LAYER_IB] = {"ib", "InfiniBand"},
    [SF_LAYER_ROCE] = {"roce", "RoCE"},
    [SF_LAYER_EFA] = {"efa", "EFA"},
};

static const char *const reaches[] = {"observed", "declared", "assumed"};

const char *sf_layer_key(enum sf_layer layer)
{
    return layers[layer].key;
}

const char *sf_layer_name(enum sf_layer layer)
{
    return layers[layer].name;
}

enum sf_layer sf_layer_parse(const char *key)
{
    for (size_t i = 0; i < SF_COUNT(layers); i++)
        if (strcasecmp(key, layers[i].key) == 0)
            return (enum sf_layer)i;
    return SF_LAYER_UNKNOWN;
}

const char *sf_reach_key(enum sf_reach reach)
{
    return reaches[reach];
}

enum sf_reach sf_reach_parse(const char *key)
{
    for (size_t i = 0; i < SF_COUNT(reaches); i++)
        if (strcasecmp(key, reaches[i]) == 0)
            return (enum sf_reach)i;
    return SF_REACH_ASSUMED;
}
