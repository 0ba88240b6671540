/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/util/slurm_file.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/file.h"
#include "plugin/core/util/keyvalue.h"
#include "plugin/core/util/text.h"

#define MAX_SIZE (64 << 20)
#define MAX_DEPTH 8
#define INCLUDE "include"
#define BLANKS " \t"

struct walk {
    sf_slurm_file_visit *visit;
    void *context;
    int depth;
};

static int read_file(struct walk *walk, const char *path, struct sf_error *error);

void sf_slurm_file_locate(char path[PATH_MAX], const char *beside, const char *name)
{
    const char *slash = strrchr(beside, '/');

    if (*name == '/' || !slash)
        sf_text_copy(path, PATH_MAX, name);
    else
        snprintf(path, PATH_MAX, "%.*s/%s", (int)(slash - beside), beside, name);
}

/* plugstack.conf includes by pattern. A name that needs the cluster's name (%c) matches nothing. */
static int include(struct walk *walk, const struct sf_slurm_line *line, const char *name,
                   struct sf_error *error)
{
    char pattern[PATH_MAX];
    glob_t found = {0};
    int status = 0;

    if (walk->depth == MAX_DEPTH)
        return sf_fail(error, "%s:%d: files include each other more than %d deep", line->path,
                       line->number, MAX_DEPTH);
    sf_slurm_file_locate(pattern, line->path, name);
    glob(pattern, 0, NULL, &found);
    walk->depth++;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        status = read_file(walk, found.gl_pathv[i], error);
        if (status != 0)
            break;
    }
    walk->depth--;
    globfree(&found);
    return status;
}

/* The length of `line` without its comment and trailing white space. "\#" starts no comment. */
static size_t content_length(const char *line)
{
    const char *hash = strchrnul(line, '#');

    while (*hash && hash > line && hash[-1] == '\\')
        hash = strchrnul(hash + 1, '#');

    size_t length = (size_t)(hash - line);

    while (length && isspace((unsigned char)line[length - 1]))
        length--;
    return length;
}

/* Cuts the next line out of `*rest`, in place, and counts the lines that it spans. */
static char *next_line(char **rest, int *number)
{
    char *start = *rest;
    char *end = start;

    for (char *part; (part = strsep(rest, "\n"));) {
        size_t length = content_length(part);
        bool continued = length && part[length - 1] == '\\';

        ++*number;
        if (continued)
            length--;
        memmove(end, part, length);
        end += length;
        if (!continued)
            break;
    }
    *end = '\0';
    return start + strspn(start, BLANKS);
}

/* The name after "Include"; NULL for any other line. */
static const char *included_name(const char *line)
{
    if (strncasecmp(line, INCLUDE, strlen(INCLUDE)) != 0)
        return NULL;
    line += strlen(INCLUDE);
    if (!isblank((unsigned char)*line))
        return NULL;
    return line + strspn(line, BLANKS);
}

static int read_file(struct walk *walk, const char *path, struct sf_error *error)
{
    char *text = sf_file_read_regular(path, MAX_SIZE, NULL, error);
    int status = 0;
    int number = 0;

    if (!text)
        return -1;
    for (char *rest = text; rest;) {
        struct sf_slurm_line line = {.path = path, .number = number + 1};

        line.text = next_line(&rest, &number);

        const char *name = included_name(line.text);

        if (name)
            status = include(walk, &line, name, error);
        else if (*line.text)
            status = walk->visit(walk->context, &line, error);
        if (status != 0)
            break;
    }
    free(text);
    return status;
}

int sf_slurm_file_read(const char *path, sf_slurm_file_visit *visit, void *context,
                       struct sf_error *error)
{
    return read_file(&(struct walk){.visit = visit, .context = context}, path, error);
}

char *sf_slurm_line_value(const struct sf_slurm_line *line, const char *key)
{
    char *copy = strdup(line->text);
    char *cursor = copy;
    char *value = NULL;
    struct sf_keyvalue pair;
    enum sf_keyvalue_token token;

    if (!copy)
        return NULL;
    while ((token = sf_keyvalue_next(&cursor, SF_KEYVALUE_SLURM, &pair)) != SF_KEYVALUE_END) {
        if (token == SF_KEYVALUE_PAIR && strcasecmp(pair.key, key) == 0) {
            value = strdup(pair.value);
            break;
        }
    }
    free(copy);
    return value;
}
