/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/env/nccl_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* What is wrong with one entry, or NULL. `fields` is what follows its name. */
static const char *find_mistake(const struct sf_nccl_entry *entry, size_t length,
                                const char *fields)
{
    if (length >= sizeof(entry->name))
        return "a name must be under 64 bytes";
    if (strpbrk(entry->name, "=^"))
        return "^ and = stand once, in that order, at the start of the whole list";
    if (strpbrk(entry->name, " \t\r\n"))
        return "white space counts as part of a name";
    if (strpbrk(entry->name, "\"'"))
        return "quotes count as part of a name";
    if (strpbrk(entry->name, "*?[]{}"))
        return "there are no wildcards or ranges; a name without = is a prefix";
    if (strchr(entry->name, ';'))
        return "only commas part the names";
    if (*fields == ':' && (fields[1] < '0' || fields[1] > '9'))
        return "a port number must follow the colon";
    return NULL;
}

/* Appends the entry at `text`. Returns what is wrong with it, or NULL. */
static const char *add_entry(struct sf_nccl_list *list, const char *text)
{
    struct sf_nccl_entry *entry = &list->entries[list->count++];
    size_t length = strcspn(text, ",:");
    const char *fields = text + length;

    snprintf(entry->name, sizeof(entry->name), "%.*s", (int)length, text);
    entry->port = -1;
    /* Before 2.30.7 an empty port is port 0, which no device has. */
    if (*fields == ':')
        entry->port = (int)strtol(fields + 1, NULL, 10);
    return find_mistake(entry, length, fields);
}

int sf_nccl_list_parse(struct sf_nccl_list *list, const char *text, int limit,
                       struct sf_error *error)
{
    int status = 0;

    *list = (struct sf_nccl_list){0};
    if (*text == '^') {
        list->exclude = true;
        text++;
    }
    if (*text == '=') {
        list->exact = true;
        text++;
    }
    while (*text) {
        const char *item = text;
        size_t length = strcspn(item, ",");

        text += length;
        text += strspn(text, ",");
        if (*item == ',' || *item == ':')
            continue;
        if (list->count == limit && status < 0)
            return -1;
        if (list->count == limit)
            return sf_fail(error, "NCCL reads only its first %d names", limit);

        const char *mistake = add_entry(list, item);

        if (mistake && status == 0)
            status =
                sf_fail(error, "\"%.*s\" matches nothing: %s", (int)MIN(length, 80), item, mistake);
    }
    if (list->exclude && !list->count)
        return sf_fail(error, "^ alone leaves out every device");
    return status;
}

bool sf_nccl_entry_matches(const struct sf_nccl_entry *entry, bool exact, const char *name,
                           int port)
{
    if (port >= 0 && entry->port != -1 && entry->port != port)
        return false;
    if (exact)
        return strcmp(name, entry->name) == 0;
    return strncmp(name, entry->name, strlen(entry->name)) == 0;
}

bool sf_nccl_list_selects(const struct sf_nccl_list *list, const char *name, int port)
{
    /* An empty list matches every device. */
    if (!list->count)
        return !list->exclude;
    for (int i = 0; i < list->count; i++)
        if (sf_nccl_entry_matches(&list->entries[i], list->exact, name, port))
            return !list->exclude;
    return list->exclude;
}
