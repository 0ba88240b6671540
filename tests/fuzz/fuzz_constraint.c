/* SPDX-License-Identifier: GPL-2.0-or-later */
/* --constraint on the first line, and a node's features on the second. More never admit less. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/constraint.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *features = text;
    const char *constraint = strsep(&features, "\n");
    bool without_any = sf_constraint_admits(constraint, NULL);

    if (!sf_constraint_admits(constraint, features) && without_any)
        abort();
    free(text);
    return 0;
}
