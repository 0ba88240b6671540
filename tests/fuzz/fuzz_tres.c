/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A job's TRES list. Writing a count back must not change the type, nor lose the count. */
#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/tres.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *list = strndup((const char *)data, size);
    char before[SF_NAME_SIZE] = "", after[SF_NAME_SIZE] = "";
    struct sf_text changed = {0};
    int count = sf_tres_count_gpus(list, before);

    sf_tres_replace_gpus(list, 5, &changed);

    int recount = sf_tres_count_gpus(sf_text_get(&changed), after);

    if (count < 0 || count > SF_TRES_HUGE || (count && recount < 5))
        abort();
    if (count && !strchr(list, ',') && (recount != 5 || strcmp(before, after) != 0))
        abort();
    sf_text_free(&changed);
    free(list);
    return 0;
}
