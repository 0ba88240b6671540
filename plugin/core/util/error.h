/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A message for a person, carried from where a call fails to whoever prints or logs it. */
#ifndef SF_UTIL_ERROR_H
#define SF_UTIL_ERROR_H

#include "plugin/core/util/base.h"

struct sf_error {
    char text[1024];
};

/*
 * Sets the message; `error` may be NULL, and its old text may be an argument. Control characters
 * other than newline become '?', so untrusted text may be quoted. errno is kept.
 */
void sf_error_set(struct sf_error *error, const char *format, ...) SF_PRINTF(2, 3);

/* Sets the message and is -1, for `return sf_fail(error, ...)`. */
#define sf_fail(error, ...) (sf_error_set(error, __VA_ARGS__), -1)
#define sf_fail_memory(error) sf_fail(error, "out of memory")

#endif
