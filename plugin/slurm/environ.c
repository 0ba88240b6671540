/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/slurm/environ.h"

#include <string.h>

#include "plugin/core/format/verdict_env.h"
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

/*
 * slurmd puts SPANK_ before each name unless it is there already, so both spellings arrive alike.
 */
const char *sf_environ_request(char *const *entries, uint32_t count)
{
    const char *text = sf_environ_get(entries, count, SF_REQUEST_VARIABLE);

    return text ? text : sf_environ_get(entries, count, "SPANK_" SF_REQUEST_VARIABLE);
}

struct array {
    char **entries;
    uint32_t count;
};

static const char *get_in_array(const void *context, const char *name)
{
    const struct array *array = context;

    return sf_environ_get(array->entries, array->count, name);
}

static void set_in_array(void *context, const char *name, const char *value)
{
    struct array *array = context;

    sf_environ_set(&array->entries, &array->count, name, value);
}

struct sf_verdict *sf_environ_verdict(char *const *entries, uint32_t count)
{
    return sf_verdict_from_env(get_in_array, &(struct array){(char **)entries, count}, NULL);
}

int sf_environ_set_verdict(char ***entries, uint32_t *count, const struct sf_verdict *verdict,
                           struct sf_error *error)
{
    struct array array = {*entries, *count};
    int status = sf_verdict_to_env(verdict, set_in_array, &array, error);

    *entries = array.entries;
    *count = array.count;
    return status;
}

void sf_environ_strip(char **entries, uint32_t *count, const char *keep)
{
    for (uint32_t i = entries ? *count : 0; i--;)
        if ((starts_with(entries[i], "FABRIC_") || starts_with(entries[i], "SPANK_FABRIC_")) &&
            !is_named(entries[i], keep))
            remove_entry(entries, count, i);
}
