/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/scan/import.h"

#include <ctype.h>
#include <stdio.h>

#include "plugin/core/util/array.h"
#include "plugin/core/util/hostlist.h"

enum key {
    SWITCH_NAME,
    BLOCK_NAME,
    BLOCK_SIZES,
    AGGREGATED_BLOCK,
    LAST_OPENER = AGGREGATED_BLOCK,
    NODES,
    SWITCHES,
    KEY_COUNT = SWITCHES + 5,
};

/* Those after Switches say nothing that we use. */
static const char *const keys[KEY_COUNT] = {
    "SwitchName", "BlockName", "BlockSizes", "AggregatedBlock", "Nodes",
    "Switches",   "LinkSpeed", "Level",      "BlockIndex",      "BlockSize",
};

/* The key whose "Key=" starts `text`, or -1. Slurm allows any case, and blanks round the sign. */
static int key_at(const char *text)
{
    size_t length = strcspn(text, "= \t");

    if (text[length + strspn(text + length, " \t")] != '=')
        return -1;
    for (int i = 0; i < KEY_COUNT; i++)
        if (strlen(keys[i]) == length && strncasecmp(text, keys[i], length) == 0)
            return i;
    return -1;
}

/* Converters put blanks after commas, so a value runs to the next key. */
static int split(char *line, char **values, struct sf_error *error)
{
    while (*line) {
        int key = key_at(line);

        if (key < 0)
            return sf_fail(error, "\"%.*s\" is not a setting of topology.conf",
                           (int)strcspn(line, "= \t") % 80, line);
        if (values[key])
            return sf_fail(error, "%s= is given twice", keys[key]);

        char *value = strchr(line, '=') + 1;
        char *end = strchr(value, '=');

        if (!end) {
            line = value + strlen(value);
        } else {
            while (end > value && isblank((unsigned char)end[-1]))
                end--;
            while (end > value && !isblank((unsigned char)end[-1]))
                end--;
            if (end == value)
                return sf_fail(error, "%s= has no value", keys[key]);
            end[-1] = '\0';
            line = end;
        }
        for (char *quote = value; (quote = strchr(quote, '"'));)
            *quote = ' ';
        values[key] = sf_text_trim(value);
        if (strcmp(values[key], "(null)") == 0)
            *values[key] = '\0';
    }
    return 0;
}

/* 0x155dfffd33ff7d, or in groups with colons as sysfs has it. */
static bool parse_guid(const char *word, uint64_t *guid)
{
    bool prefixed = strncasecmp(word, "0x", 2) == 0;
    int digits = 0;

    *guid = 0;
    for (word += prefixed ? 2 : 0; isxdigit((unsigned char)*word) || *word == ':'; word++) {
        if (*word == ':')
            continue;
        *guid = *guid << 4 | (uint64_t)((*word & 15) + (*word > '9' ? 9 : 0));
        digits++;
    }
    return !*word && *guid && digits <= 16 && digits >= (prefixed ? 8 : 16);
}

static int add_nodes(struct sf_import *import, int leaf, char *list, struct sf_error *error)
{
    struct sf_hostlist names = {0};
    uint64_t guid;
    int rc = 0;

    if (strncasecmp(list, "0x", 2) == 0) {
        for (char *word; rc == 0 && (word = strsep(&list, ", \t"));) {
            if (*word && !parse_guid(word, &guid))
                return sf_fail(error, "\"%.80s\" is not a GUID", word);
            rc = *word ? sf_graph_list(import->graph, leaf, guid, "", error) : 0;
        }
        return rc;
    }
    rc = sf_hostlist_expand(&names, list, error);
    for (int i = 0; i < names.count && rc == 0; i++)
        rc = sf_graph_list(import->graph, leaf, 0, names.names[i], error);
    sf_hostlist_free(&names);
    return rc;
}

static int find_switch(struct sf_import *import, const char *name, struct sf_error *error)
{
    return sf_graph_named_switch(import->graph, import->first_switch, name, import->lines->number,
                                 error);
}

static int add_children(struct sf_import *import, int parent, const char *list,
                        struct sf_error *error)
{
    struct sf_hostlist names = {0};
    int rc = sf_hostlist_expand(&names, list, error);

    for (int i = 0; i < names.count && rc == 0; i++) {
        int child = find_switch(import, names.names[i], error);

        rc = child < 0 ? -1 : sf_graph_link(import->graph, child, parent, 0, error);
    }
    sf_hostlist_free(&names);
    return rc;
}

static int read_block_sizes(struct sf_import *import, char *list, struct sf_error *error)
{
    int sizes[2] = {0, 0};

    for (int i = 0; i < 2 && list; i++)
        if (!sf_text_to_int(sf_text_trim(strsep(&list, ",")), 1, 1 << 24, &sizes[i]))
            return sf_fail(error, "BlockSizes= needs numbers, such as 18,72");
    import->blocks_a_pod = sizes[0] ? sizes[1] / sizes[0] : 0;
    return 0;
}

static int read_statement(struct sf_import *import, char *line, struct sf_error *error)
{
    char *values[KEY_COUNT] = {0};

    if (split(line, values, error) < 0)
        return -1;
    if (values[BLOCK_SIZES] && read_block_sizes(import, values[BLOCK_SIZES], error) < 0)
        return -1;

    const char *name = values[SWITCH_NAME] ? values[SWITCH_NAME] : values[BLOCK_NAME];

    if (!name)
        return 0;
    if (!*name || strpbrk(name, " \t"))
        return sf_fail(error, "\"%.80s\" cannot be the name of a switch or block", name);
    if (values[SWITCH_NAME] && !values[NODES] && !values[SWITCHES])
        return sf_fail(error, "switch %.80s has neither Nodes= nor Switches=", name);

    int index = find_switch(import, name, error);

    if (index < 0)
        return -1;
    if (import->graph->switches[index].defined)
        return sf_fail(error, "%.80s is defined twice", name);
    import->graph->switches[index].defined = true;
    if (!values[SWITCH_NAME]) {
        int *block = SF_APPEND(import->blocks, import->block_count);

        if (!block)
            return sf_fail_memory(error);
        *block = index;
    }
    /* For an upper switch, scontrol also lists all the nodes below it. */
    if (values[SWITCHES] && *values[SWITCHES])
        return add_children(import, index, values[SWITCHES], error);
    return values[NODES] && *values[NODES] ? add_nodes(import, index, values[NODES], error) : 0;
}

/* HOST: GUID, as `pdsh` and `clush` print it; a comma or blanks do as well as the colon. */
static int read_guids(struct sf_import *import, const char *line, struct sf_error *error)
{
    char copy[2048];
    char *rest = copy;
    int found = 0;
    uint64_t guid;

    if (!SF_COPY(copy, line))
        return 0;

    char *host = strsep(&rest, ":,; \t");

    if (!sf_hostlist_name_ok(host) || strcmp(host, "Port") == 0 || strcmp(host, "Node") == 0)
        return 0;
    for (char *word; (word = strsep(&rest, ",; \t"));) {
        if (!*word || strcmp(word, "Port") == 0 || strcmp(word, "GUID:") == 0)
            continue;
        if (!parse_guid(word, &guid))
            break;
        if (sf_roster_claim(import->roster, guid, host, NULL, error) < 0)
            return -1;
        found = 1;
    }
    return found;
}

static int flush(struct sf_import *import, struct sf_error *error)
{
    int rc = import->held.failed ? sf_fail_memory(error)
                                 : read_statement(import, sf_text_trim(import->held.data), error);

    sf_text_free(&import->held);
    return rc < 0 ? sf_lines_fail(import->lines, error, "%s", error->text) : 1;
}

int sf_import_line(struct sf_import *import, char *line, struct sf_error *error)
{
    int key = key_at(line);

    if (!import->held.length && (key < 0 || key > LAST_OPENER)) {
        int rc = read_guids(import, line, error);

        if (strncasecmp(line, "Include ", strlen("Include ")) == 0)
            return sf_lines_fail(import->lines, error,
                                 "Include is not followed; scan `scontrol show topology` instead");
        /* A prompt may follow the last line, but a misspelt or wrapped line would lose nodes. */
        if (key >= 0 || (rc == 0 && (strcasestr(line, "Nodes=") || strcasestr(line, "Switches=")) &&
                         import->began))
            return sf_lines_fail(import->lines, error, "expected SwitchName= or BlockName= first");
        if (rc == 0 && import->began && !import->stray_line)
            import->stray_line = import->lines->number;
        import->began |= rc > 0;
        return rc;
    }
    if (import->stray_line)
        return sf_fail(error, "%s:%d: not a line of topology.conf; was it wrapped?",
                       import->lines->path, import->stray_line);
    import->began = true;
    line[strcspn(line, "#")] = '\0';
    line = sf_text_trim(line);

    size_t length = strlen(line);
    bool continued = length && line[length - 1] == '\\';

    sf_text_append(&import->held, line, length - continued);
    if (import->held.length > (size_t)SF_LINES_MAX_LINE_KIB << 10)
        return sf_lines_fail(import->lines, error, "line is longer than the limit of %d KiB",
                             SF_LINES_MAX_LINE_KIB);
    return continued ? 1 : flush(import, error);
}

static int implied_switch(struct sf_import *import, int number, struct sf_error *error)
{
    char name[32];

    /* No switch of the file has a blank in its name. */
    snprintf(name, sizeof(name), "blocks %d", number);

    int index = find_switch(import, name, error);

    if (index >= 0)
        import->graph->switches[index].implied = import->graph->switches[index].defined = true;
    return index;
}

/* Slurm lets a job span blocks, so they are the units of one fabric. */
static int join_blocks(struct sf_import *import, struct sf_error *error)
{
    int root = implied_switch(import, -1, error);

    for (int i = 0; i < import->block_count && root >= 0; i++) {
        int pod =
            implied_switch(import, import->blocks_a_pod ? i / import->blocks_a_pod : 0, error);

        if (pod < 0 || sf_graph_link(import->graph, import->blocks[i], pod, 0, error) < 0 ||
            sf_graph_link(import->graph, pod, root, 0, error) < 0)
            return -1;
    }
    return root < 0 ? -1 : 0;
}

int sf_import_finish(struct sf_import *import, struct sf_error *error)
{
    if (import->held.length && flush(import, error) < 0)
        return -1;
    for (int i = import->first_switch; i < import->graph->switch_count; i++) {
        const struct sf_switch *device = &import->graph->switches[i];

        if (!device->defined)
            return sf_fail(error, "%s:%d: switch %s is listed but never defined",
                           import->lines->path, device->line, device->description);
    }
    return import->block_count ? join_blocks(import, error) : 0;
}

void sf_import_free(struct sf_import *import)
{
    sf_text_free(&import->held);
    free(import->blocks);
}
