/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool reserve(struct sf_text *text, size_t more)
{
    size_t need = text->length + more + 1;

    if (text->failed)
        return false;
    if (need <= text->capacity)
        return true;

    size_t capacity = need < 64 ? 128 : need * 2;
    char *data = realloc(text->data, capacity);

    if (!data) {
        text->failed = true;
        return false;
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

void sf_text_append(struct sf_text *text, const char *bytes, size_t length)
{
    if (!reserve(text, length))
        return;
    if (length)
        memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void sf_text_puts(struct sf_text *text, const char *string)
{
    sf_text_append(text, string, strlen(string));
}

void sf_text_printf(struct sf_text *text, const char *format, ...)
{
    for (size_t room = 63; reserve(text, room);) {
        va_list args;

        room = text->capacity - text->length;
        va_start(args, format);
        int length = vsnprintf(text->data + text->length, room, format, args);
        va_end(args);
        if (length >= 0 && (size_t)length < room) {
            text->length += (size_t)length;
            return;
        }
        text->data[text->length] = '\0';
        text->failed = length < 0;
        room = (size_t)length;
    }
}

const char *sf_text_get(const struct sf_text *text)
{
    return text->data ? text->data : "";
}

char *sf_text_take(struct sf_text *text)
{
    char *data = NULL;

    sf_text_append(text, "", 0);
    if (!text->failed) {
        data = text->data;
        text->data = NULL;
    }
    sf_text_free(text);
    return data;
}

void sf_text_free(struct sf_text *text)
{
    free(text->data);
    *text = (struct sf_text){0};
}

bool sf_text_copy(char *buffer, size_t size, const char *source)
{
    size_t length = strnlen(source, size - 1);

    memmove(buffer, source, length);
    bool whole = source[length] == '\0';
    buffer[length] = '\0';
    return whole;
}

/* The length of the printable multi-byte character at `p`, or 0. */
static int wide_length(const unsigned char *p)
{
    int length = p[0] < 0xc2 ? 0 : p[0] < 0xe0 ? 2 : p[0] < 0xf0 ? 3 : p[0] < 0xf5 ? 4 : 0;

    for (int i = 1; i < length; i++)
        if ((p[i] & 0xc0) != 0x80)
            return 0;
    if (!length || ((p[0] == 0xc2 || p[0] == 0xe0) && p[1] < 0xa0))
        return 0;
    if ((p[0] == 0xed && p[1] >= 0xa0) || (p[0] == 0xf0 && p[1] < 0x90) ||
        (p[0] == 0xf4 && p[1] >= 0x90))
        return 0;
    return length;
}

void sf_text_sanitize(char *string, bool keep_newlines)
{
    for (unsigned char *p = (unsigned char *)string; *p;) {
        int length = *p >= 0x80 ? wide_length(p) : (*p >= ' ' && *p != 0x7f);

        if (!length && !(keep_newlines && *p == '\n'))
            *p = '?';
        p += length ? length : 1;
    }
}

char *sf_text_trim(char *string)
{
    while (isspace((unsigned char)*string))
        string++;
    for (size_t n = strlen(string); n && isspace((unsigned char)string[n - 1]); n--)
        string[n - 1] = '\0';
    return string;
}

bool sf_text_list_has(const char *list, const char *word)
{
    size_t length = strlen(word);

    for (const char *item = list; item && *item;) {
        size_t span = strcspn(item, ",");

        if (span == length && memcmp(item, word, length) == 0)
            return true;
        item += span + (item[span] == ',');
    }
    return false;
}

/* Reads one to ten digits and moves past them; -1 if there are none or more. */
static long long read_digits(const char **cursor)
{
    size_t count = strspn(*cursor, "0123456789");
    long long value = count && count <= 10 ? strtoll(*cursor, NULL, 10) : -1;

    *cursor += count;
    return value;
}

bool sf_text_to_int(const char *string, int min, int max, int *value)
{
    long long number = read_digits(&string);

    if (number < 0 || *string || number < min || number > max)
        return false;
    *value = (int)number;
    return true;
}

static long long clock_to_seconds(const char *string)
{
    static const int scale[] = {3600, 60, 1};
    long long fields[3];
    long long total = 0;
    bool has_days = strchr(string, '-') != NULL;
    int count = 0;

    if (has_days) {
        total = read_digits(&string) * 86400;
        if (total < 0 || *string++ != '-')
            return -1;
    }
    for (;; string++) {
        if (count == 3 || (fields[count++] = read_digits(&string)) < 0)
            return -1;
        if (*string != ':')
            break;
    }
    for (int i = 0; i < count; i++)
        total += fields[i] * scale[has_days || count == 3 ? i : i + 1];
    return *string ? -1 : total;
}

bool sf_text_to_seconds(const char *string, int *seconds)
{
    static const struct {
        const char *suffix;
        int scale;
    } units[] = {{"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
    const char *suffix = string;
    long long number = read_digits(&suffix);
    long long total = clock_to_seconds(string);

    for (size_t i = 0; i < SF_COUNT(units); i++)
        if (strcasecmp(suffix, units[i].suffix) == 0)
            total = number * units[i].scale;
    if (total < 0 || total > INT_MAX)
        return false;
    *seconds = (int)total;
    return true;
}

bool sf_text_to_mib(const char *string, int *mib)
{
    static const char units[] = "mgt";
    long long number = read_digits(&string);
    const char *unit = *string ? strchr(units, tolower((unsigned char)*string)) : NULL;

    if (number < 0 || !unit)
        return false;
    string++;
    if (*string && strcasecmp(string, "b") != 0 && strcasecmp(string, "ib") != 0)
        return false;
    number <<= 10 * (unit - units);
    if (number > INT_MAX)
        return false;
    *mib = (int)number;
    return true;
}
