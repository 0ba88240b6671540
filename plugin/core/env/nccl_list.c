/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/env/nccl_list.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What is wrong with one entry, or NULL. `fields` is what follows its name. */
static const char *find_trap(const struct sf_nccl_entry *entry, size_t length, const char *fields)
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

int sf_nccl_list_parse(struct sf_nccl_list *list, const char *text, int limit,
                       struct sf_error *trap)
{
    int status = 0;

    *list = (struct sf_nccl_list){.exclude = *text == '^'};
    text += list->exclude;
    list->exact = *text == '=';
    text += list->exact;

    for (size_t span; *text; text += span + (text[span] == ',')) {
        size_t length = strcspn(text, ",:");
        const char *fields = text + length;

        span = strcspn(text, ",");
        if (!length)
            continue;
        if (list->count == limit)
            return status ? status : sf_fail(trap, "NCCL reads only its first %d names", limit);

        struct sf_nccl_entry *entry = &list->entries[list->count++];

        snprintf(entry->name, sizeof(entry->name), "%.*s", (int)length, text);
        /* Before 2.30.7 an empty port is port 0, which no device has. */
        entry->port = *fields == ':' ? (int)strtol(fields + 1, NULL, 10) : -1;

        const char *found = find_trap(entry, length, fields);

        if (found && !status)
            status = sf_fail(trap, "\"%.*s\" matches nothing: %s", span > 80 ? 80 : (int)span, text,
                             found);
    }
    if (list->exclude && !list->count)
        return sf_fail(trap, "^ alone leaves out every device");
    return status;
}

bool sf_nccl_entry_matches(const struct sf_nccl_entry *entry, bool exact, const char *name,
                           int port)
{
    return strncmp(name, entry->name, strlen(entry->name) + exact) == 0 &&
           (port < 0 || entry->port == -1 || entry->port == port);
}

bool sf_nccl_list_selects(const struct sf_nccl_list *list, const char *name, int port)
{
    bool listed = !list->count;

    for (int i = 0; i < list->count && !listed; i++)
        listed = sf_nccl_entry_matches(&list->entries[i], list->exact, name, port);
    return listed != list->exclude;
}
