/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/saved_text.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define ESCAPE "\033"
#define UTF8_BOM "\xef\xbb\xbf"

/*
 * UCS-2 is UTF-16 without the characters that take two units, which we do not need. Unlike UTF-16,
 * it is built into glibc, so it works where no gconv modules are installed.
 */
#define LITTLE_ENDIAN_16 "UCS-2LE"
#define BIG_ENDIAN_16 "UCS-2BE"
#define REPLACEMENT_CHARACTER 0xfffd

/* A dump keeps its line ends and has quoted names; JSON output may hold any quote in a string. */
enum text_kind {
    OUTPUT = 1 << 0,
    DUMP = 1 << 1,
};

static const struct substitution {
    const char *bytes;
    char plain; /* '\0' drops them */
    unsigned kinds;
} substitutions[] = {
    {"\r\r\n", '\n', OUTPUT},
    {"\r\n", '\n', OUTPUT},
    {"\r", '\n', OUTPUT},
    {"\a", '\0', OUTPUT},
    {"\f", '\0', OUTPUT},
    {"\x1a", '\0', OUTPUT | DUMP}, /* DOS's end of file */
    {UTF8_BOM, '\0', OUTPUT | DUMP},
    {"\xe2\x80\x8b", '\0', OUTPUT | DUMP}, /* zero-width space */
    {"\xc2\xa0", ' ', OUTPUT | DUMP},      /* no-break space */
    {"\xe2\x80\xaf", ' ', OUTPUT},         /* narrow no-break space */
    {"\xe2\x80\x98", '\'', OUTPUT | DUMP},
    {"\xe2\x80\x99", '\'', OUTPUT | DUMP},
    {"\xe2\x80\x9c", '"', DUMP},
    {"\xe2\x80\x9d", '"', DUMP},
    {"\xe2\x80\x93", '-', DUMP},
    {"\xe2\x80\x94", '-', DUMP},
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

size_t sf_saved_text_bom_length(const char *text, size_t length)
{
    if (length >= strlen(UTF8_BOM) && starts_with(text, UTF8_BOM))
        return strlen(UTF8_BOM);
    return 0;
}

const char *sf_saved_text_encoding(const char *bytes, size_t length)
{
    if (length >= 2 && memcmp(bytes, "\xff\xfe", 2) == 0)
        return LITTLE_ENDIAN_16;
    if (length >= 2 && memcmp(bytes, "\xfe\xff", 2) == 0)
        return BIG_ENDIAN_16;
    return NULL;
}

/* UTF-16 without a mark shows by the NULs in its first two characters. */
static const char *unmarked_encoding(const char *bytes, size_t length)
{
    if (length >= 4 && bytes[0] && !bytes[1] && !bytes[3])
        return LITTLE_ENDIAN_16;
    if (length >= 4 && !bytes[0] && bytes[1] && !bytes[2])
        return BIG_ENDIAN_16;
    return NULL;
}

/* Writes one byte for each character that is kept, and returns the new end. */
static char *put_characters(char *to, const wchar_t *from, const wchar_t *end, enum text_kind kind)
{
    for (; from < end; from++) {
        if (*from < 0x80 || (kind == DUMP && *from <= 0xff))
            *to++ = (char)*from;
        else if (kind == OUTPUT)
            *to++ = ' ';
        else if (*from < 0xfe00 || *from > 0xfeff) /* not a mark or a variation selector */
            *to++ = '?';
    }
    return to;
}

/* Decodes in place, and updates `length`. */
static int decode(const char *encoding, char *text, size_t *length, enum text_kind kind,
                  struct sf_error *error)
{
    iconv_t decoder = iconv_open("WCHAR_T", encoding);
    char *from = text;
    char *to = text;
    size_t left = *length;

    if ((intptr_t)decoder == -1)
        return sf_fail(error, "cannot read UTF-16: %s", strerror(errno));
    while (left >= 2) {
        wchar_t characters[1024];
        char *end = (char *)characters;
        size_t room = sizeof(characters);

        iconv(decoder, &from, &left, &end, &room);

        size_t count = (sizeof(characters) - room) / sizeof(*characters);

        /* iconv stops at a unit that is no character by itself, such as half of an emoji. */
        if (!count) {
            characters[count++] = REPLACEMENT_CHARACTER;
            from += 2;
            left -= 2;
        }
        to = put_characters(to, characters, characters + count, kind);
    }
    iconv_close(decoder);
    *length = (size_t)(to - text);
    return 0;
}

int sf_saved_text_decode_chunk(const char *encoding, char *chunk, size_t *length,
                               struct sf_error *error)
{
    /* A file that lost its last byte still has all of an ASCII character. */
    if (*length % 2 && strcmp(encoding, LITTLE_ENDIAN_16) == 0)
        chunk[(*length)++] = '\0';
    return decode(encoding, chunk, length, DUMP, error);
}

/* The length of the terminal's escape code at `at`, or 0. One that is cut short counts too. */
static size_t dump_escape_length(const char *at)
{
    size_t length = 1;

    if (*at != *ESCAPE)
        return 0;
    if (at[1] == '[') {
        length++;
        while (at[length] >= ' ' && at[length] < '@')
            length++;
    } else if (at[1] == ']') {
        length += strcspn(at + 1, "\a\\");
    } else if (at[1] == '(') {
        length++;
    }
    if (at[length])
        length++;
    return length;
}

/* The same for a whole code only, but pasting may have mangled a colour code's first byte. */
static size_t output_escape_length(const char *at)
{
    static const char *const starts[] = {
        "\033[", "^[[", "\\033[", "\\e[", "\\x1b[", "\xef\xbf\xbd[", "\xe2\x90\x9b[", "[",
    };

    if (starts_with(at, ESCAPE "]")) /* a window's title */
        return 2 + strcspn(at + 2, "\a\n" ESCAPE);
    if (starts_with(at, ESCAPE "(") && at[2])
        return 3;
    for (size_t i = 0; i < SF_COUNT(starts); i++) {
        if (!starts_with(at, starts[i]))
            continue;

        size_t digits = strspn(at + strlen(starts[i]), "0123456789;?");
        size_t last = strlen(starts[i]) + digits;
        bool is_colour = digits && at[last] == 'm';

        if (is_colour || (*at == *ESCAPE && isalpha((unsigned char)at[last])))
            return last + 1;
    }
    return 0;
}

static const struct substitution *find_substitution(const char *at, enum text_kind kind)
{
    for (size_t i = 0; i < SF_COUNT(substitutions); i++) {
        const struct substitution *row = &substitutions[i];

        if (*at == *row->bytes && (row->kinds & kind) && starts_with(at, row->bytes))
            return row;
    }
    return NULL;
}

/* Whether no escape code or substitution starts with this byte. */
static bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte < 0x80 && byte != '[' && byte != '^' && byte != '\\';
}

static void clean(char *text, enum text_kind kind)
{
    const char *from = text;
    char *to = text;

    while (*from) {
        if (is_plain((unsigned char)*from)) {
            *to++ = *from++;
            continue;
        }

        size_t escape = kind == DUMP ? dump_escape_length(from) : output_escape_length(from);
        const struct substitution *substitution = find_substitution(from, kind);

        if (escape) {
            from += escape;
        } else if (substitution) {
            from += strlen(substitution->bytes);
            if (substitution->plain)
                *to++ = substitution->plain;
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
}

void sf_saved_text_clean_line(char *line)
{
    clean(line, DUMP);
}

char *sf_saved_text_read(const char *bytes, size_t length, const char *path, struct sf_error *error)
{
    const char *encoding = sf_saved_text_encoding(bytes, length);
    char *text = malloc(length + 1);

    if (!text) {
        sf_error_set(error, "out of memory");
        return NULL;
    }
    if (encoding) {
        bytes += 2;
        length -= 2;
    } else {
        encoding = unmarked_encoding(bytes, length);
    }
    memcpy(text, bytes, length);
    if (encoding && decode(encoding, text, &length, OUTPUT, error) < 0)
        goto fail;
    text[length] = '\0';
    if (strlen(text) < length) {
        sf_error_set(error, "%s is not text: it holds NUL bytes", path);
        goto fail;
    }
    clean(text, OUTPUT);
    return text;
fail:
    free(text);
    return NULL;
}
