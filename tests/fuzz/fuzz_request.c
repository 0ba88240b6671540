/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A request that is accepted must read back as itself. */
#include <stdlib.h>
#include <string.h>

#include "plugin/core/config/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct sf_text forms[2] = {0};
    struct sf_request request;
    struct sf_error error;

    if (sf_request_parse(&request, text, &error) == 0) {
        sf_request_format(&request, &forms[0]);
        if (sf_request_parse(&request, forms[0].data, &error) < 0)
            abort();
        sf_request_format(&request, &forms[1]);
        if (strcmp(forms[0].data, forms[1].data) != 0)
            abort();
    }
    sf_text_free(&forms[0]);
    sf_text_free(&forms[1]);
    free(text);
    return 0;
}
