/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/slurm/api_node.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/format/extra.h"

/* The node's Extra, which the caller frees; NULL with a message. */
static char *load_extra(const char *node, struct sf_error *error)
{
    node_info_msg_t *nodes = NULL;
    char name[SF_NAME_SIZE];
    char *extra = NULL;

    SF_COPY(name, node);
    if (slurm_load_node_single(&nodes, name, SHOW_ALL) != SLURM_SUCCESS) {
        sf_error_set(error, "cannot ask the controller about node %s: %s", name,
                     slurm_strerror(errno));
    } else if (nodes->record_count == 0 || !nodes->node_array[0].name) {
        sf_error_set(error, "Slurm has no node \"%s\"; set SLURMD_NODENAME to its name", name);
    } else {
        extra = strdup(nodes->node_array[0].extra ? nodes->node_array[0].extra : "");
        if (!extra)
            sf_error_set(error, "out of memory");
    }
    slurm_free_node_info_msg(nodes);
    return extra;
}

int sf_api_load_summary(const char *node, struct sf_summary *summary, struct sf_error *error)
{
    char *extra = load_extra(node, error);
    size_t length = 0;

    if (!extra)
        return -1;

    const char *text = sf_extra_find(extra, SF_EXTRA_SUMMARY, &length);

    if (!text || sf_summary_parse(summary, text, length, NULL) < 0)
        memset(summary, 0, sizeof(*summary));
    free(extra);
    return 0;
}

static int update_extra(const char *node, char *extra, struct sf_error *error)
{
    char name[SF_NAME_SIZE];
    update_node_msg_t update;

    SF_COPY(name, node);
    slurm_init_update_node_msg(&update);
    update.node_names = name;
    update.extra = extra;
    if (slurm_update_node(&update) != SLURM_SUCCESS)
        return sf_fail(error, "cannot update the Extra of node %s: %s", name,
                       slurm_strerror(errno));
    return 0;
}

/* Slurm can only replace all of Extra, so a change by the site between our two calls is lost. */
int sf_api_publish_summary(const char *node, const struct sf_summary *summary,
                           struct sf_error *error)
{
    char *old = load_extra(node, error);
    struct sf_text value = {0};
    int status = 0;

    if (!old)
        return -1;
    sf_summary_format(summary, &value);

    char *extra = sf_extra_set(old, SF_EXTRA_SUMMARY, sf_text_get(&value));

    if (value.failed || !extra)
        status = sf_fail_memory(error);
    else if (strcmp(extra, old) != 0)
        status = update_extra(node, extra, error);
    free(extra);
    free(old);
    sf_text_free(&value);
    return status;
}

int sf_api_publish_obstacle(const char *node, enum sf_obstacle obstacle, struct sf_error *error)
{
    struct sf_summary summary;

    if (sf_api_load_summary(node, &summary, error) < 0)
        return -1;
    summary.obstacle = obstacle;
    return sf_api_publish_summary(node, &summary, error);
}

int sf_api_drain_node(const char *node, const char *errors, struct sf_error *error)
{
    char name[SF_NAME_SIZE];
    char reason[256];
    update_node_msg_t change;

    SF_COPY(name, node);
    snprintf(reason, sizeof(reason), "fabric: %.*s", (int)strcspn(errors, "\n"), errors);
    slurm_init_update_node_msg(&change);
    change.node_names = name;
    change.node_state = NODE_STATE_DRAIN;
    change.reason = reason;
    if (slurm_update_node(&change) != SLURM_SUCCESS)
        return sf_fail(error, "cannot drain %s: %s", node, slurm_strerror(errno));
    return 0;
}
