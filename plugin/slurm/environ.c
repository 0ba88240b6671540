/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/slurm/environ.h"

#include <string.h>

#include "plugin/core/request.h"
#include "plugin/slurm/internal.h"

static bool starts_with(const char *string, const char *prefix)
{
    return string && strncmp(string, prefix, strlen(prefix)) == 0;
}

static bool is_named(const char *entry, const char *name)
{
    return name && starts_with(entry, name) && entry[strlen(name)] == '=';
}

const char *sf_environ_get(char *const *entries, uint32_t count, const char *name)
{
    while (entries && count--)
        if (is_named(entries[count], name))
            return entries[count] + strlen(name) + 1;
    return NULL;
}

static void remove_entry(char **entries, uint32_t *count, uint32_t index)
{
    xfree(entries[index]);
    memmove(entries + index, entries + index + 1, (--*count - index) * sizeof(*entries));
    entries[*count] = NULL;
}

void sf_environ_set(char ***entries, uint32_t *count, const char *name, const char *value)
{
    char *entry = value ? xstrdup_printf("%s=%s", name, value) : NULL;

    for (uint32_t i = *entries ? *count : 0; i--;)
        if (is_named((*entries)[i], name))
            remove_entry(*entries, count, i);
    if (!entry)
        return;
    xrecalloc(*entries, *count + 2, sizeof(char *));
    (*entries)[(*count)++] = entry;
    (*entries)[*count] = NULL;
}

/* slurmd puts SPANK_ before each name unless it is there already, so both spellings arrive alike.
 */
const char *sf_environ_request(char *const *entries, uint32_t count)
{
    const char *text = sf_environ_get(entries, count, SF_REQUEST_VARIABLE);

    return text ? text : sf_environ_get(entries, count, "SPANK_" SF_REQUEST_VARIABLE);
}

void sf_environ_strip(char **entries, uint32_t *count, const char *keep)
{
    for (uint32_t i = entries ? *count : 0; i--;)
        if ((starts_with(entries[i], "FABRIC_") || starts_with(entries[i], "SPANK_FABRIC_")) &&
            !is_named(entries[i], keep))
            remove_entry(entries, count, i);
}
