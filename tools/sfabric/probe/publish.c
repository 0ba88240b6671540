/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/probe/publish.h"

#include <errno.h>
#include <slurm/slurm_errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "plugin/core/extra.h"
#include "plugin/core/file.h"
#include "plugin/core/json.h"
#include "tools/sfabric/site.h"

static int write_cache(const struct sf_facts *facts, struct sf_error *error)
{
    struct json_object *json = sf_facts_to_json(facts);
    const char *text = json_object_to_json_string_ext(json, JSON_C_TO_STRING_PLAIN);
    char *old = sf_file_read_regular(SF_FACTS_CACHE, strlen(text), NULL, NULL);
    int status = 0;

    /* Tasks read it as their own users, whatever root's umask is. */
    if (mkdir(SF_STATE_DIR, 0755) == 0)
        chmod(SF_STATE_DIR, 0755);
    if (!old || strcmp(old, text) != 0)
        status = sf_file_replace(SF_FACTS_CACHE, text, strlen(text), 0644, error);
    free(old);
    json_object_put(json);
    return status;
}

static int update_node(char *name, const char *old_extra, const char *value, struct sf_error *error)
{
    size_t length;
    const char *old = sf_extra_find(old_extra, SF_EXTRA_SUMMARY, &length);
    update_node_msg_t update;

    if (old && length == strlen(value) && memcmp(old, value, length) == 0)
        return 0;
    slurm_init_update_node_msg(&update);
    update.node_names = name;
    update.extra = sf_extra_set(old_extra, SF_EXTRA_SUMMARY, value);
    if (!update.extra)
        return sf_fail_memory(error);

    int status =
        slurm_update_node(&update) == SLURM_SUCCESS
            ? 1
            : sf_fail(error, "cannot update the Extra of node %s: %s", name, slurm_strerror(errno));

    free(update.extra);
    return status;
}

static int write_extra(const char *host, const struct sf_summary *summary, struct sf_error *error)
{
    node_info_msg_t *nodes = NULL;
    struct sf_text value = {0};
    char name[SF_NAME_SIZE];
    int status;

    if (sf_site_connect(error) < 0)
        return -1;
    SF_COPY(name, host);
    sf_summary_format(summary, &value);
    if (value.failed)
        status = sf_fail_memory(error);
    else if (slurm_load_node_single(&nodes, name, SHOW_ALL) != SLURM_SUCCESS)
        status = sf_fail(error, "cannot ask the controller about node %s: %s", name,
                         slurm_strerror(errno));
    else if (nodes->record_count == 0 || !nodes->node_array[0].name)
        status = sf_fail(error, "Slurm has no node \"%s\"; set SLURMD_NODENAME to its name", name);
    else
        status = update_node(name, nodes->node_array[0].extra, sf_text_get(&value), error);
    slurm_free_node_info_msg(nodes);
    sf_text_free(&value);
    return status;
}

int sf_publish(const struct sf_facts *facts, const struct sf_summary *summary,
               struct sf_error *error)
{
    struct sf_error cache_error;
    bool cached = write_cache(facts, &cache_error) == 0;
    int status = write_extra(facts->host, summary, error);

    if (cached)
        return status;
    return sf_fail(error, "%s%s%s", cache_error.text, status < 0 ? "\n" : "",
                   status < 0 && error ? error->text : "");
}
