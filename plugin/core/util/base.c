/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/base.h"

#include <strings.h>

static const char *const reaches[] = {"observed", "declared", "assumed"};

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
