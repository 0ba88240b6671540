/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/util/slurm_file.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/file.h"
#include "plugin/core/util/text.h"

#define MAX_SIZE (64 << 20)
#define MAX_DEPTH 8
#define BLANKS " \t"

struct walk {
    sf_slurm_file_visit *visit;
    void *context;
    int depth;
};

static int read_file(struct walk *walk, const char *path, struct sf_error *error);

void sf_slurm_file_locate(char path[PATH_MAX], const char *beside, const char *name)
{
    const char *slash = *name == '/' ? NULL : strrchr(beside, '/');

    snprintf(path, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - beside) : 0, beside, name);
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
    for (size_t i = 0; i < found.gl_pathc && status == 0; i++)
        status = read_file(walk, found.gl_pathv[i], error);
    walk->depth--;
    globfree(&found);
    return status;
}

/* Cuts the next line out of `*rest`, in place, and counts the lines that it spans. */
static char *next_line(char **rest, int *number)
{
    char *start = *rest;
    char *end = start;
    bool continued = true;

    while (continued && *rest) {
        char *part = strsep(rest, "\n");
        char *hash = strchr(part, '#');

        ++*number;
        while (hash && hash > part && hash[-1] == '\\')
            hash = strchr(hash + 1, '#');

        size_t length = hash ? (size_t)(hash - part) : strlen(part);

        while (length && isspace((unsigned char)part[length - 1]))
            length--;
        continued = length && part[length - 1] == '\\';
        memmove(end, part, length - continued);
        end += length - continued;
    }
    *end = '\0';
    return start + strspn(start, BLANKS);
}

static int read_file(struct walk *walk, const char *path, struct sf_error *error)
{
    char *text = sf_file_read_regular(path, MAX_SIZE, NULL, error);
    int status = text ? 0 : -1;
    int number = 0;

    for (char *rest = text; rest && status == 0;) {
        struct sf_slurm_line line = {.path = path, .number = number + 1};

        line.text = next_line(&rest, &number);
        if (strncasecmp(line.text, "include", 7) == 0 && strspn(line.text + 7, BLANKS))
            status = include(walk, &line, line.text + 7 + strspn(line.text + 7, BLANKS), error);
        else if (*line.text)
            status = walk->visit(walk->context, &line, error);
    }
    free(text);
    return status;
}

int sf_slurm_file_read(const char *path, sf_slurm_file_visit *visit, void *context,
                       struct sf_error *error)
{
    return read_file(&(struct walk){visit, context, 0}, path, error);
}

char *sf_slurm_line_value(const struct sf_slurm_line *line, const char *key)
{
    for (const char *at = line->text; *at; at += strspn(at, BLANKS)) {
        size_t length = strcspn(at, BLANKS "=");
        bool wanted = length == strlen(key) && strncasecmp(at, key, length) == 0;

        at += length + strspn(at + length, BLANKS);
        if (*at != '=')
            continue;
        at += 1 + strspn(at + 1, BLANKS);

        bool quoted = *at == '"';

        at += quoted;
        length = strcspn(at, quoted ? "\"" : BLANKS);
        if (wanted)
            return strndup(at, length);
        at += length + (at[length] == '"');
    }
    return NULL;
}
