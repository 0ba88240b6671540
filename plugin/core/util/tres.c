/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/tres.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

/* One item, "gpu[:TYPE][:COUNT]". Each part starts at its ':' or '=' and ends at the next. */
struct item {
    const char *type;
    const char *count;
    const char *end;
};

static bool is_separator(char c)
{
    return c == ':' || c == '=';
}

/* False if the item at `start` is not about GPUs. */
static bool read_item(const char *start, struct item *item)
{
    if (strncasecmp(start, "gres:", 5) == 0 || strncasecmp(start, "gres/", 5) == 0)
        start += 5;
    if (strncasecmp(start, "gpu", 3) != 0)
        return false;
    item->type = start + 3;
    item->count = item->end = item->type + strcspn(item->type, ",");
    if (item->type < item->end && !is_separator(*item->type))
        return false;

    const char *digits = item->end;

    while (digits > item->type && isdigit((unsigned char)digits[-1]))
        digits--;
    if (digits < item->end && is_separator(digits[-1]))
        item->count = digits - 1;
    return true;
}

static const char *next_item(const char *start)
{
    const char *comma = strchr(start, ',');

    return comma ? comma + 1 : NULL;
}

static int read_count(const struct item *item)
{
    if (item->count == item->end)
        return 1;

    unsigned long long count = strtoull(item->count + 1, NULL, 10);

    return (int)MIN(count, SF_TRES_HUGE);
}

int sf_tres_count_gpus(const char *list, char type[SF_NAME_SIZE])
{
    int64_t total = 0;
    struct item item;

    for (const char *start = list; start; start = next_item(start)) {
        if (!read_item(start, &item))
            continue;
        /* Several types in one job are planned as GPUs of any type, and checked afterwards. */
        *type = '\0';
        if (!total && item.type < item.count)
            snprintf(type, SF_NAME_SIZE, "%.*s", (int)MIN(item.count - item.type - 1, SF_NAME_SIZE),
                     item.type + 1);
        total += read_count(&item);
        total = MIN(total, SF_TRES_HUGE);
    }
    return (int)total;
}

void sf_tres_replace_gpus(const char *list, int count, struct sf_text *text)
{
    struct item item;

    for (const char *start = list; start; start = next_item(start)) {
        if (!read_item(start, &item))
            continue;
        sf_text_append(text, list, (size_t)(item.count - list));
        sf_text_printf(text, "%c%d%s", *item.count == '=' ? '=' : ':', count, item.end);
        return;
    }
    sf_text_puts(text, list ? list : "");
}
