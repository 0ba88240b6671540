/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/tres.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

/* An item of a job's list, "gpu[:TYPE][:COUNT]". Each part starts at its ':' or '='. */
struct job_gpus {
    const char *type;
    const char *count; /* equal to `end` if there is none */
    const char *end;
};

bool sf_tres_next(const char **cursor, struct sf_tres_item *item)
{
    const char *start = *cursor;

    if (!start)
        return false;

    const char *end = start + strcspn(start, ",");

    *cursor = *end ? end + 1 : NULL;
    item->has_gres_prefix =
        strncasecmp(start, "gres:", 5) == 0 || strncasecmp(start, "gres/", 5) == 0;
    if (item->has_gres_prefix)
        start += 5;
    item->text = start;
    item->length = (size_t)(end - start);
    return true;
}

/* The separator before the digits that end the text from `start` to `end`; `end` if none do. */
static const char *find_count(const char *start, const char *end, const char *separators)
{
    const char *digits = end;

    while (digits > start && isdigit((unsigned char)digits[-1]))
        digits--;
    if (digits > start && digits < end && strchr(separators, digits[-1]))
        return digits - 1;
    return end;
}

static int read_count(const char *separator, const char *end)
{
    if (separator == end)
        return 1;

    unsigned long long count = strtoull(separator + 1, NULL, 10);

    return (int)MIN(count, SF_TRES_HUGE);
}

static void copy_type(char type[SF_NAME_SIZE], const char *start, size_t length)
{
    snprintf(type, SF_NAME_SIZE, "%.*s", (int)MIN(length, SF_NAME_SIZE), start);
}

static bool next_job_gpus(const char **cursor, struct job_gpus *gpus)
{
    struct sf_tres_item item;

    while (sf_tres_next(cursor, &item)) {
        if (strncasecmp(item.text, "gpu", 3) != 0)
            continue;
        if (item.length > 3 && item.text[3] != ':' && item.text[3] != '=')
            continue;
        gpus->type = item.text + 3;
        gpus->end = item.text + item.length;
        gpus->count = find_count(gpus->type, gpus->end, ":=");
        return true;
    }
    return false;
}

int sf_tres_count_gpus(const char *list, char type[SF_NAME_SIZE])
{
    int64_t total = 0;
    struct job_gpus gpus;

    while (next_job_gpus(&list, &gpus)) {
        /* Several types in one job are planned as GPUs of any type, and checked afterwards. */
        *type = '\0';
        if (!total && gpus.type < gpus.count)
            copy_type(type, gpus.type + 1, (size_t)(gpus.count - gpus.type - 1));
        total += read_count(gpus.count, gpus.end);
        total = MIN(total, SF_TRES_HUGE);
    }
    return (int)total;
}

void sf_tres_replace_gpus(const char *list, int count, struct sf_text *text)
{
    if (!list)
        list = "";

    const char *cursor = list;
    struct job_gpus gpus;

    if (!next_job_gpus(&cursor, &gpus)) {
        sf_text_puts(text, list);
        return;
    }
    sf_text_append(text, list, (size_t)(gpus.count - list));
    sf_text_printf(text, "%c%d%s", *gpus.count == '=' ? '=' : ':', count, gpus.end);
}

bool sf_tres_next_node_gpus(const char **cursor, struct sf_tres_node_gpus *gpus)
{
    struct sf_tres_item item;

    while (sf_tres_next(cursor, &item)) {
        if (item.has_gres_prefix || strncmp(item.text, "gpu", 3) != 0)
            continue;

        const char *fields = item.text + 3;
        const char *end = fields + strcspn(fields, ",(");

        if (fields < end && *fields != ':')
            continue;

        const char *count = find_count(fields, end, ":");

        *gpus = (struct sf_tres_node_gpus){
            .count = read_count(count, end),
            .has_count = count < end,
        };
        if (fields < count)
            copy_type(gpus->type, fields + 1, strcspn(fields + 1, ":,("));
        return true;
    }
    return false;
}
