/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The #SBATCH lines that the controller reads, and the request that they give. */
#include <stdlib.h>
#include <string.h>

#include "plugin/core/config/request.h"
#include "plugin/core/config/sbatch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *script = strndup((const char *)data, size);
    struct sf_text value = {0};
    struct sf_request request;
    struct sf_error error;

    if (sf_sbatch_find_request(script, &value))
        sf_request_parse(&request, sf_text_get(&value), &error);
    if (value.length > size || strchr(sf_text_get(&value), '\n'))
        abort();
    sf_text_free(&value);
    free(script);
    return 0;
}
