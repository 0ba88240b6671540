/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/layer.h"

#include <strings.h>

#define ROW(name, ...) [SF_LAYER_##name] = {__VA_ARGS__},

const struct sf_layer_kind sf_layer_kinds[SF_LAYER_COUNT] = {SF_LAYER_TABLE(ROW)};

enum sf_layer sf_layer_parse(const char *key)
{
    for (enum sf_layer layer = 0; layer < SF_LAYER_COUNT; layer++)
        if (strcasecmp(key, sf_layer_kinds[layer].key) == 0)
            return layer;
    return SF_LAYER_UNKNOWN;
}
