/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "plugin/core/util/text.h"

void sf_error_set(struct sf_error *error, const char *format, ...)
{
    struct sf_error made;
    int saved = errno;
    va_list args;

    if (!error)
        return;
    va_start(args, format);
    vsnprintf(made.text, sizeof(made.text), format, args);
    va_end(args);
    sf_text_sanitize(made.text, true);
    *error = made;
    errno = saved;
}
