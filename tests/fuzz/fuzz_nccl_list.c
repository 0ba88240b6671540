/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <stdlib.h>
#include <string.h>

#include "plugin/core/env/nccl_list.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct sf_nccl_list list = {0};
    struct sf_error trap;

    if (text)
        sf_nccl_list_parse(&list, text, SF_NCCL_MAX_ADAPTERS, &trap);
    /* A list names its own entries. */
    for (int i = 0; i < list.count; i++)
        if (sf_nccl_list_selects(&list, list.entries[i].name, list.entries[i].port) == list.exclude)
            abort();
    free(text);
    return 0;
}
