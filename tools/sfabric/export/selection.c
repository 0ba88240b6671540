/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/export/selection.h"

#include <errno.h>
#include <unistd.h>

#include "plugin/core/format/extra.h"
#include "tools/sfabric/scan/join.h"
#include "tools/sfabric/util/order.h"
#include "tools/sfabric/util/site.h"

static bool has_locations(const node_info_msg_t *nodes)
{
    size_t length;

    for (uint32_t i = 0; i < nodes->record_count; i++)
        if (sf_extra_find(nodes->node_array[i].extra, SF_EXTRA_LOCATION, &length))
            return true;
    return false;
}

/* A controller without our plugins publishes no places, so the map's file has to do. */
static struct sf_cluster *join_with_map_file(const node_info_msg_t *nodes,
                                             const struct sf_conf *conf, struct sf_error *error)
{
    char *path = sf_site_map_path(conf, error);
    struct sf_cluster *cluster = NULL;

    if (!path)
        return NULL;
    if (access(path, F_OK) < 0) {
        sf_command_warn("%s: cannot read: %s; only declared and assumed fabrics are known", path,
                        strerror(errno));
        cluster = sf_site_cluster(nodes, &(struct sf_map){0}, conf, error);
    } else {
        struct sf_map *map = sf_map_load(path, error);

        if (map)
            cluster = sf_site_cluster(nodes, map, conf, error);
        sf_map_destroy(map);
    }
    free(path);
    return cluster;
}

static struct sf_cluster *load_cluster(const char *path, const struct sf_conf *conf,
                                       struct sf_error *error)
{
    struct sf_cluster *cluster;

    if (path) {
        struct sf_map *map = sf_map_load(path, error);

        if (!map)
            return NULL;
        cluster = sf_join_offline(map, conf, error);
        sf_map_destroy(map);
        return cluster;
    }

    node_info_msg_t *nodes = sf_site_nodes(error);

    if (!nodes) {
        sf_error_set(error, "%s\nwithout Slurm, give --map", error->text);
        return NULL;
    }
    if (has_locations(nodes))
        cluster = sf_site_cluster(nodes, NULL, conf, error);
    else
        cluster = join_with_map_file(nodes, conf, error);
    slurm_free_node_info_msg(nodes);
    return cluster;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static void drop_repeats(struct sf_hostlist *list)
{
    int kept = 0;

    SF_SORT(list->names, list->count, compare_names);
    for (int i = 0; i < list->count; i++) {
        if (kept && strcmp(list->names[i], list->names[kept - 1]) == 0)
            free(list->names[i]);
        else
            list->names[kept++] = list->names[i];
    }
    list->count = kept;
}

/* From a map alone, a host on no compute fabric may be a file server that Slurm never heard of. */
static void select_all(struct sf_selection *selection, bool offline)
{
    for (int i = 0; i < selection->cluster->node_count; i++) {
        const struct sf_node *node = &selection->cluster->nodes[i];

        if (node->name && sf_hostlist_name_ok(node->name) && (!offline || node->fabric >= 0))
            selection->nodes[selection->count++] = i;
    }
}

static void select_asked(struct sf_selection *selection)
{
    const struct sf_hostlist *asked = &selection->asked;
    const char **unknown = selection->unknown_nodes;

    for (int i = 0; i < asked->count; i++)
        unknown[i] = asked->names[i];
    for (int i = 0; i < selection->cluster->node_count; i++) {
        const char *name = selection->cluster->nodes[i].name;

        if (!name)
            continue;

        char **found = bsearch(&name, asked->names, (size_t)asked->count, sizeof(*asked->names),
                               compare_names);

        if (!found)
            continue;
        unknown[found - asked->names] = NULL;
        selection->nodes[selection->count++] = i;
    }
    for (int i = 0; i < asked->count; i++)
        if (unknown[i])
            unknown[selection->unknown_count++] = unknown[i];
}

int sf_selection_load(struct sf_selection *selection, const struct sf_args *args, const char *nodes,
                      struct sf_error *error)
{
    if (nodes && sf_hostlist_expand(&selection->asked, nodes, error) < 0)
        return -1;
    drop_repeats(&selection->asked);

    struct sf_conf *conf = sf_site_conf(sf_args_get(args, "conf"), error);

    if (!conf)
        return -1;
    selection->cluster = load_cluster(sf_args_get(args, "map"), conf, error);
    sf_conf_destroy(conf);
    if (!selection->cluster)
        return -1;
    selection->nodes = calloc((size_t)selection->cluster->node_count + 1, sizeof(int));
    selection->unknown_nodes =
        calloc((size_t)selection->asked.count + 1, sizeof(*selection->unknown_nodes));
    if (!selection->nodes || !selection->unknown_nodes)
        return sf_fail_memory(error);
    if (selection->asked.count)
        select_asked(selection);
    else
        select_all(selection, sf_args_has(args, "map"));
    return 0;
}

void sf_selection_free(struct sf_selection *selection)
{
    sf_cluster_destroy(selection->cluster);
    sf_hostlist_free(&selection->asked);
    free(selection->nodes);
    free(selection->unknown_nodes);
    *selection = (struct sf_selection){0};
}
