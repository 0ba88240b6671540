/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <stdlib.h>
#include <string.h>

#include "plugin/core/place_explain.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct sf_verdict *verdict = sf_verdict_parse(text, NULL);
    struct sf_text words = {0};

    if (verdict) {
        sf_verdict_find(verdict, "a1");
        sf_explain_verdict(verdict, &words);
        free(sf_verdict_format(verdict));
    }
    sf_text_free(&words);
    sf_verdict_destroy(verdict);
    free(text);
    return 0;
}
