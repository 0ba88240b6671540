/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/format/extra.h"

#include <ctype.h>
#include <string.h>

#include "plugin/core/util/text.h"

/* Offsets into Extra of one of our entries, and of the value inside it. */
struct entry {
    size_t start;
    size_t value;
    size_t length;
    size_t end;
};

static size_t skip_space(const char *extra, size_t at)
{
    while (isspace((unsigned char)extra[at]))
        at++;
    return at;
}

static size_t skip_space_back(const char *extra, size_t at)
{
    while (at && isspace((unsigned char)extra[at - 1]))
        at--;
    return at;
}

/* Both forms are sought in any Extra, so ours survive a site's tool that appends or reformats. */
static bool find(const char *extra, const char *key, struct entry *entry)
{
    size_t key_length = strlen(key);

    for (const char *hit = extra; (hit = strstr(hit, key)); hit += key_length) {
        size_t start = (size_t)(hit - extra);
        size_t after = start + key_length;

        if (extra[after] == '=' && (!start || isspace((unsigned char)hit[-1]))) {
            size_t length = strcspn(extra + after + 1, " \t\r\n");

            *entry = (struct entry){start, after + 1, length, after + 1 + length};
            return true;
        }
        if (!start || hit[-1] != '"' || extra[after] != '"')
            continue;
        after = skip_space(extra, after + 1);
        if (extra[after] != ':')
            continue;
        after = skip_space(extra, after + 1);

        const char *close = extra[after] == '"' ? strchr(extra + after + 1, '"') : NULL;

        if (close) {
            size_t end = (size_t)(close - extra);

            *entry = (struct entry){start - 1, after + 1, end - after - 1, end + 1};
            return true;
        }
    }
    return false;
}

const char *sf_extra_find(const char *extra, const char *key, size_t *length)
{
    struct entry entry;

    if (!extra || !find(extra, key, &entry))
        return NULL;
    *length = entry.length;
    return extra + entry.value;
}

static void add(struct sf_text *text, const char *extra, const char *key, const char *value)
{
    size_t first = skip_space(extra, 0);
    size_t end = skip_space_back(extra, strlen(extra));

    if (!extra[first]) {
        sf_text_printf(text, "{\"%s\":\"%s\"}", key, value);
    } else if (extra[first] == '{' && extra[end - 1] == '}') {
        bool empty = skip_space(extra, first + 1) == end - 1;

        sf_text_append(text, extra, end - 1);
        sf_text_printf(text, "%s\"%s\":\"%s\"%s", empty ? "" : ",", key, value, extra + end - 1);
    } else {
        sf_text_printf(text, "%s %s=%s", extra, key, value);
    }
}

/* Widens the entry over the comma or space that joins it to its neighbour. */
static void take_separator(const char *extra, struct entry *entry)
{
    size_t before = skip_space_back(extra, entry->start);
    size_t after = skip_space(extra, entry->end);

    if (extra[entry->start] != '"') {
        if (entry->start)
            entry->start--;
        else
            entry->end = after;
    } else if (before && extra[before - 1] == ',') {
        entry->start = before - 1;
    } else if (extra[after] == ',') {
        entry->end = after + 1;
    } else if (before == 1 && strcmp(extra + after, "}") == 0) {
        *entry = (struct entry){.end = after + 1};
    }
}

char *sf_extra_set(const char *extra, const char *key, const char *value)
{
    struct sf_text text = {0};
    struct entry entry;

    extra = extra ? extra : "";
    if (!find(extra, key, &entry)) {
        if (value)
            add(&text, extra, key, value);
        else
            sf_text_puts(&text, extra);
    } else if (value) {
        sf_text_append(&text, extra, entry.value);
        sf_text_printf(&text, "%s%s", value, extra + entry.value + entry.length);
    } else {
        take_separator(extra, &entry);
        sf_text_append(&text, extra, entry.start);
        sf_text_puts(&text, extra + entry.end);
    }
    return sf_text_take(&text);
}
