/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/base64.h"

#include <stdlib.h>
#include <string.h>

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char *sf_base64_encode(const unsigned char *bytes, size_t size)
{
    char *text = malloc(size / 3 * 4 + 4);
    char *end = text;
    unsigned bits = 0;
    int count = 0;

    if (!text)
        return NULL;
    for (size_t i = 0; i < size; i++) {
        bits = bits << 8 | bytes[i];
        for (count += 8; count >= 6; count -= 6)
            *end++ = alphabet[bits >> (count - 6) & 63];
    }
    if (count)
        *end++ = alphabet[bits << (6 - count) & 63];
    *end = '\0';
    return text;
}

unsigned char *sf_base64_decode(const char *text, size_t *size)
{
    unsigned char *bytes = malloc(strlen(text) + 1);
    unsigned bits = 0;
    int count = 0;

    if (!bytes)
        return NULL;
    for (*size = 0; *text; text++) {
        const char *digit = strchr(alphabet, *text);

        if (!digit) {
            free(bytes);
            return NULL;
        }
        bits = bits << 6 | (unsigned)(digit - alphabet);
        count += 6;
        if (count >= 8) {
            count -= 8;
            bytes[(*size)++] = (unsigned char)(bits >> count);
        }
    }
    return bytes;
}
