/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A node's summary: whatever parses must print to something that parses to the same. */
#include <stdlib.h>
#include <string.h>

#include "plugin/core/format/summary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct sf_summary first, second;
    struct sf_text text = {0}, again = {0};
    struct sf_error error;

    if (sf_summary_parse(&first, (const char *)data, size, &error) < 0)
        return 0;
    sf_summary_format(&first, &text);
    if (sf_summary_parse(&second, text.data, text.length, &error) < 0)
        abort();
    sf_summary_format(&second, &again);
    if (strcmp(sf_text_get(&text), sf_text_get(&again)) != 0)
        abort();
    sf_text_free(&text);
    sf_text_free(&again);
    return 0;
}
