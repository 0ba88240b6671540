/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/hostlist.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include <slurm/slurm.h>

/* hostlist_t is a pointer up to 23.02 and the structure itself afterwards. */
typedef __typeof__(slurm_hostlist_create(NULL)) slurm_hosts;

static bool name_char(char c)
{
    return isalnum((unsigned char)c) || c == '.' || c == '_' || c == '-';
}

bool sf_hostlist_name_ok(const char *name)
{
    size_t length = 0;

    while (name_char(name[length]))
        length++;
    return length && length < SF_NAME_SIZE && !name[length];
}

/* How many numbers the brackets at `*cursor` hold, or -1. Leaves it on the closing one. */
static long count_range(const char **cursor)
{
    long count = 0;

    do {
        long bounds[2] = {0, 0};

        for (int i = 0; i < 2 && (i == 0 || **cursor == '-'); i++) {
            size_t digits = strspn(++*cursor, "0123456789");

            if (!digits || digits > 9)
                return -1;
            bounds[i] = bounds[1] = strtol(*cursor, NULL, 10);
            *cursor += digits;
        }
        if (bounds[1] < bounds[0])
            return -1;
        count += bounds[1] - bounds[0] + 1;
    } while (**cursor == ',' && count <= SF_MAX_NODES);
    return **cursor == ']' || count > SF_MAX_NODES ? count : -1;
}

/*
 * How many names `ranged` stands for (anything above SF_MAX_NODES means too many), or -1. Slurm's
 * parser logs, and in some releases exits, on bad input, so it only sees what passed here.
 */
static long count_names(const char *ranged)
{
    long total = 0;
    long product = 0;
    int length = 0;

    for (const char *p = ranged;; p++) {
        if (*p == '[') {
            long count = count_range(&p);

            if (count < 0 || (name_char(p[1]) && p[1 + strcspn(p + 1, "[, \t\n")] != '['))
                return -1;
            product = (product ? product : 1) * count;
            length += 9;
        } else if (name_char(*p)) {
            product = product ? product : 1;
            length++;
        } else if (!*p || strchr(", \t\n", *p)) {
            total += product;
            product = length = 0;
        } else {
            return -1;
        }
        if (length >= SF_NAME_SIZE)
            return -1;
        if (!*p || total + product > SF_MAX_NODES)
            return total + product;
    }
}

int sf_hostlist_expand(struct sf_hostlist *list, const char *ranged, struct sf_error *error)
{
    long count = count_names(ranged);
    slurm_hosts hosts = NULL;

    *list = (struct sf_hostlist){0};
    if (count > SF_MAX_NODES)
        return sf_fail(error, "\"%.80s\" names more than %d nodes", ranged, SF_MAX_NODES);
    if (count <= 0 || !(hosts = slurm_hostlist_create(ranged)))
        return sf_fail(error, "\"%.80s\" is not a list of nodes such as a[01-08],b01", ranged);
    list->names = calloc((size_t)count, sizeof(*list->names));
    while (list->names && list->count < count &&
           (list->names[list->count] = slurm_hostlist_shift(hosts)))
        list->count++;
    slurm_hostlist_destroy(hosts);
    return list->names ? 0 : sf_fail_memory(error);
}

void sf_hostlist_free(struct sf_hostlist *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->names[i]);
    free(list->names);
    *list = (struct sf_hostlist){0};
}

bool sf_hostlist_has(const char *ranged, const char *name)
{
    long count = count_names(ranged);

    if (count <= 0 || count > SF_MAX_NODES || !sf_hostlist_name_ok(name))
        return false;

    slurm_hosts hosts = slurm_hostlist_create(ranged);
    bool found = hosts && slurm_hostlist_find(hosts, name) >= 0;

    if (hosts)
        slurm_hostlist_destroy(hosts);
    return found;
}

void sf_hostlist_format(struct sf_text *text, const char *const *names, int count)
{
    slurm_hosts hosts = slurm_hostlist_create(NULL);
    size_t size = 16;

    for (int i = 0; i < count; i++) {
        slurm_hostlist_push_host(hosts, names[i]);
        size += strlen(names[i]) + 3;
    }
    slurm_hostlist_uniq(hosts);

    char *buffer = malloc(size);

    if (buffer && slurm_hostlist_ranged_string(hosts, size, buffer) >= 0)
        sf_text_puts(text, buffer);
    else
        text->failed = true;
    free(buffer);
    slurm_hostlist_destroy(hosts);
}
