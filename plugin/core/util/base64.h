/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Base64 with the alphabet of RFC 4648, without padding. The caller frees the results. */
#ifndef SF_UTIL_BASE64_H
#define SF_UTIL_BASE64_H

#include <stddef.h>

/* NULL if memory ran out. */
char *sf_base64_encode(const unsigned char *bytes, size_t size);

/* NULL for a character outside the alphabet, or if memory ran out. */
unsigned char *sf_base64_decode(const char *text, size_t *size);

#endif
