/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <stdlib.h>
#include <string.h>

#include "tools/sfabric/check/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct sf_settings settings = {0};
    struct sf_script script;
    struct sf_error error;

    if (text && sf_script_parse(&script, &settings, text, size, "job", &error) < 0 &&
        strncmp(error.text, "job:", 4) != 0)
        abort();
    sf_settings_free(&settings);
    free(text);
    return 0;
}
