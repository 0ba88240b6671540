/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/scan/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "plugin/core/util/text.h"

#define MAX_FILE ((size_t)SF_LINES_MAX_FILE_MIB << 20)
#define MAX_LINE ((size_t)SF_LINES_MAX_LINE_KIB << 10)
#define CHUNK ((size_t)64 << 10)
#define ESCAPE '\033'

static int too_large(const struct sf_lines *lines, struct sf_error *error)
{
    return sf_fail(error, "%s: larger than the limit of %d MiB", lines->path,
                   SF_LINES_MAX_FILE_MIB);
}

int sf_lines_open(struct sf_lines *lines, const char *path, struct sf_error *error)
{
    bool piped = strcmp(path, "-") == 0;
    struct stat status;

    *lines = (struct sf_lines){
        .path = piped ? "standard input" : path,
        .fd = piped ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY),
    };
    if (lines->fd < 0 || fstat(lines->fd, &status) < 0)
        return sf_fail(error, "%s: cannot read: %s", lines->path, strerror(errno));
    if ((size_t)status.st_size > MAX_FILE)
        return too_large(lines, error);
    lines->buffer = malloc(MAX_LINE + CHUNK + 1);
    return lines->buffer ? 0 : sf_fail_memory(error);
}

void sf_lines_close(struct sf_lines *lines)
{
    if (lines->fd >= 0)
        close(lines->fd);
    free(lines->buffer);
    *lines = (struct sf_lines){.fd = -1};
}

/* Windows shells write UTF-16. All that we read is ASCII, so the low bytes are enough. */
static size_t narrow(const struct sf_lines *lines, char *chunk, size_t length)
{
    size_t kept = 0;

    for (size_t i = (size_t)lines->wide - 1; i < length; i += 2) {
        unsigned char high = (i ^ 1) < length ? (unsigned char)chunk[i ^ 1] : 0;

        if (high != 0xfe)
            chunk[kept++] = high ? '?' : chunk[i];
    }
    return kept;
}

static int fill(struct sf_lines *lines, struct sf_error *error)
{
    size_t length = 0;

    lines->end -= lines->start;
    memmove(lines->buffer, lines->buffer + lines->start, lines->end);
    lines->start = 0;

    char *chunk = lines->buffer + lines->end;

    while (length < CHUNK && !lines->ended) {
        ssize_t got = read(lines->fd, chunk + length, CHUNK - length);

        if (got < 0 && errno != EINTR)
            return sf_fail(error, "%s: cannot read: %s", lines->path, strerror(errno));
        length += got > 0 ? (size_t)got : 0;
        lines->ended = got == 0;
    }
    if (!lines->total && length >= 2) {
        if (memcmp(chunk, "\x1f\x8b", 2) == 0)
            return sf_fail(error, "%s: it is compressed; try zcat FILE | sfabric scan -",
                           lines->path);
        lines->wide = memcmp(chunk, "\xff\xfe", 2) == 0 ? 1 : 2 * !memcmp(chunk, "\xfe\xff", 2);
    }
    lines->total += length;
    lines->end += lines->wide ? narrow(lines, chunk, length) : length;
    lines->buffer[lines->end] = '\0';
    return lines->total > MAX_FILE ? too_large(lines, error) : 0;
}

/* The last byte of the terminal's control sequence that starts at `p`. */
static const char *skip_escape(const char *p)
{
    if (p[1] == '[') {
        for (p++; p[1] >= ' ' && p[1] < '@';)
            p++;
    } else if (p[1] == ']') {
        while (p[1] && p[1] != '\a' && p[1] != '\\')
            p++;
    } else if (p[1] == '(') {
        p++;
    }
    return p[1] ? p + 1 : p;
}

/* Undoes what terminals, editors and web pages do to text. */
static void clean(char *line)
{
    static const struct {
        const char *bytes;
        char plain; /* 0 to drop them */
    } marks[] = {
        {"\xef\xbb\xbf", 0},   {"\xe2\x80\x8b", 0},    {"\x1a", 0},
        {"\xc2\xa0", ' '},     {"\xe2\x80\x98", '\''}, {"\xe2\x80\x99", '\''},
        {"\xe2\x80\x9c", '"'}, {"\xe2\x80\x9d", '"'},  {"\xe2\x80\x93", '-'},
        {"\xe2\x80\x94", '-'},
    };
    char *out = line;

    for (const char *p = line; *p; p++) {
        size_t i = 0;

        while (i < SF_COUNT(marks) &&
               (*p != *marks[i].bytes || strncmp(p, marks[i].bytes, strlen(marks[i].bytes)) != 0))
            i++;
        if (*p == ESCAPE) {
            p = skip_escape(p);
        } else if (i == SF_COUNT(marks)) {
            *out++ = *p;
        } else {
            p += strlen(marks[i].bytes) - 1;
            if (marks[i].plain)
                *out++ = marks[i].plain;
        }
    }
    *out = '\0';
}

int sf_lines_next(struct sf_lines *lines, char **line, struct sf_error *error)
{
    size_t length = 0;
    bool dirty = false;

    for (;;) {
        if (lines->start + length == lines->end) {
            if (lines->ended || length > MAX_LINE)
                break;
            if (fill(lines, error) < 0)
                return -1;
            continue;
        }

        char *text = lines->buffer + lines->start;

        if (lines->after_return) {
            lines->after_return = false;
            lines->start += *text == '\n';
            continue;
        }
        length += strcspn(text + length, "\n\r\033\x1a\xc2\xe2\xef");
        if (lines->start + length == lines->end)
            continue;
        if (!text[length])
            return sf_fail(error, "%s:%d: not a text file", lines->path, lines->number + 1);
        if (text[length] == '\n' || text[length] == '\r')
            break;
        dirty = true;
        length++;
    }
    if (lines->start == lines->end)
        return 0;
    lines->number++;
    if (length > MAX_LINE)
        return sf_lines_fail(lines, error, "line is longer than the limit of %d KiB",
                             SF_LINES_MAX_LINE_KIB);
    *line = lines->buffer + lines->start;
    lines->after_return = (*line)[length] == '\r';
    lines->start += length + ((*line)[length] != '\0');
    (*line)[length] = '\0';
    if (dirty)
        clean(*line);
    *line = sf_text_trim(*line);
    return 1;
}
