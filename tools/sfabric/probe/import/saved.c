/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/probe/import/saved.h"

#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/json.h"
#include "plugin/core/util/saved_text.h"
#include "tools/sfabric/probe/import/readers.h"

/* The '{' that is first on its line, or NULL. */
static char *find_object(char *text)
{
    for (;;) {
        text += strspn(text, " \t\n");
        if (*text == '{')
            return text;
        if (!*text)
            return NULL;
        text += strcspn(text, "\n");
    }
}

/* The object starts a line; a prompt may stand above it and below. */
static int read_json(struct sf_facts *facts, char *text, const char *path, struct sf_error *error)
{
    char *start = find_object(text);

    if (!start || start[1 + strspn(start + 1, " \t\n")] != '"')
        return 0;

    char *end = strrchr(start, '}');

    if (end)
        end[1] = '\0';
    /* The line ends stay, for the line numbers in messages. */
    for (char *at = text; at < start; at++)
        if (*at != '\n')
            *at = ' ';

    struct json_object *json =
        sf_json_parse(text, strlen(text), path, "node facts file", SF_FACTS_FORMAT, error);

    if (!json)
        return -1;

    int status = sf_facts_from_json(facts, json, error);

    json_object_put(json);
    if (status < 0)
        return sf_fail(error, "%s: %s", path, error->text);
    return 1;
}

static int refuse(const char *text, const char *path, struct sf_error *error)
{
    static const char *const others[][2] = {
        {"hca_id:", "is the output of ibv_devinfo; save that of ibstat"},
        {"Infiniband device '", "is the output of ibstatus; save that of ibstat"},
        {"switchguid=", "is a fabric dump, which sfabric scan reads"},
        {"NCCL INFO", "is an NCCL log, which sfabric verify --log reads"},
        {"<system version=",
         "is NCCL's topology XML, not hwloc's; save the output of lstopo --of xml"},
        {"NVIDIA-SMI has failed", "shows only that nvidia-smi could not reach the driver"},
        {"Failed to initialize NVML", "shows only that nvidia-smi could not start NVML"},
        {"NVIDIA-SMI", "is nvidia-smi's status table; save the output of nvidia-smi topo -m"},
        {"ibpanic:", "shows only that ibstat failed"},
        {"command not found", "shows only that a command was not found"},
    };

    if (!text[strspn(text, " \t\n")])
        return sf_fail(error, "%s is empty", path);
    for (size_t i = 0; i < SF_COUNT(others); i++)
        if (strstr(text, others[i][0]))
            return sf_fail(error, "%s %s", path, others[i][1]);
    return sf_fail(error,
                   "%s is not the output of sfabric probe --json, nvidia-smi topo -m, ibstat or "
                   "lstopo --of xml",
                   path);
}

/*
 * Runs a reader on a copy of `text`, and adds what it finds to `facts`. Returns as a reader does.
 */
static int run_reader(sf_saved_reader *reader, struct sf_facts *facts, const char *text,
                      const char *path, struct sf_error *error)
{
    struct sf_facts *part = calloc(1, sizeof(*part));
    char *copy = strdup(text);
    int found;

    if (!part || !copy) {
        found = sf_fail_memory(error);
        goto out;
    }
    found = reader(part, copy, path, error);
    if (found > 0 && sf_saved_merge(facts, part, error) < 0)
        found = sf_fail(error, "%s: %s", path, error->text);
out:
    free(part);
    free(copy);
    return found;
}

static int read_text(struct sf_facts *facts, const char *text, const char *path,
                     struct sf_error *error)
{
    static sf_saved_reader *const readers[] = {sf_saved_read_xml, sf_saved_read_matrix,
                                               sf_saved_read_ibstat};
    int found = run_reader(read_json, facts, text, path, error);
    bool known = false;

    if (found < 0)
        return -1;
    if (found)
        return 0;
    /* A saved terminal may hold the output of several commands, so every reader is run. */
    for (size_t i = 0; i < SF_COUNT(readers); i++) {
        found = run_reader(readers[i], facts, text, path, error);
        if (found < 0)
            return -1;
        if (found)
            known = true;
    }
    if (!known)
        return refuse(text, path, error);
    return 0;
}

int sf_saved_read(struct sf_facts *facts, const char *bytes, size_t length, const char *path,
                  struct sf_error *error)
{
    char *text = sf_saved_text_read(bytes, length, path, error);

    if (!text)
        return -1;

    int status = read_text(facts, text, path, error);

    free(text);
    return status;
}
