/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/export/selection.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "plugin/core/format/extra.h"
#include "tools/sfabric/scan/join.h"
#include "tools/sfabric/util/order.h"
#include "tools/sfabric/util/site.h"

static bool has_places(const node_info_msg_t *nodes)
{
    size_t length;

    for (uint32_t i = 0; i < nodes->record_count; i++)
        if (sf_extra_find(nodes->node_array[i].extra, SF_EXTRA_PLACE, &length))
            return true;
    return false;
}

/* A controller without our plugins publishes no places, so the map's file has to do. */
static struct sf_cluster *join_unaided(const node_info_msg_t *nodes, const struct sf_conf *conf,
                                       struct sf_error *error)
{
    char *path = sf_site_map_path(conf, error);
    struct sf_cluster *cluster = NULL;

    if (path && access(path, F_OK) < 0) {
        sf_command_warn("%s: cannot read: %s; only declared and assumed fabrics are known", path,
                        strerror(errno));
        cluster = sf_site_cluster(nodes, &(struct sf_map){0}, conf, error);
    } else if (path) {
        struct sf_map *map = sf_map_load(path, error);

        cluster = map ? sf_site_cluster(nodes, map, conf, error) : NULL;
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

        cluster = map ? sf_join_offline(map, conf, error) : NULL;
        sf_map_destroy(map);
        return cluster;
    }

    node_info_msg_t *nodes = sf_site_nodes(error);

    if (!nodes) {
        sf_error_set(error, "%s\nwithout Slurm, give --map", error->text);
        return NULL;
    }
    cluster = has_places(nodes) ? sf_site_cluster(nodes, NULL, conf, error)
                                : join_unaided(nodes, conf, error);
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
static void select_nodes(struct sf_view *view, bool offline)
{
    const struct sf_hostlist *asked = &view->asked;

    for (int i = 0; i < asked->count; i++)
        view->strangers[i] = asked->names[i];
    for (int i = 0; i < view->cluster->node_count; i++) {
        const struct sf_node *node = &view->cluster->nodes[i];
        char **found = node->name && asked->count
                           ? bsearch(&node->name, asked->names, (size_t)asked->count,
                                     sizeof(*asked->names), compare_names)
                           : NULL;

        if (found)
            view->strangers[found - asked->names] = NULL;
        if (found || (!asked->count && node->name && sf_hostlist_name_ok(node->name) &&
                      (!offline || node->fabric >= 0)))
            view->selection.nodes[view->selection.count++] = i;
    }
    for (int i = 0; i < asked->count; i++)
        if (view->strangers[i])
            view->strangers[view->stranger_count++] = view->strangers[i];
}

int sf_view_open(struct sf_view *view, const struct sf_args *args, const char *nodes,
                 struct sf_error *error)
{
    if (nodes && sf_hostlist_expand(&view->asked, nodes, error) < 0)
        return -1;
    drop_repeats(&view->asked);

    struct sf_conf *conf = sf_site_conf(sf_args_get(args, "conf"), error);

    view->cluster = conf ? load_cluster(sf_args_get(args, "map"), conf, error) : NULL;
    sf_conf_destroy(conf);
    if (!view->cluster)
        return -1;
    view->selection.cluster = view->cluster;
    view->selection.nodes = calloc((size_t)view->cluster->node_count + 1, sizeof(int));
    view->strangers = calloc((size_t)view->asked.count + 1, sizeof(*view->strangers));
    if (!view->selection.nodes || !view->strangers)
        return sf_fail_memory(error);
    select_nodes(view, sf_args_has(args, "map"));
    return 0;
}

void sf_view_close(struct sf_view *view)
{
    sf_cluster_destroy(view->cluster);
    sf_hostlist_free(&view->asked);
    free(view->selection.nodes);
    free(view->strangers);
    *view = (struct sf_view){0};
}

bool sf_view_gpu_type(const char *node, char type[SF_NAME_SIZE])
{
    node_info_msg_t *nodes = NULL;
    int found = 0;

    if (sf_site_connect(NULL) < 0 ||
        slurm_load_node_single(&nodes, (char *)node, SHOW_ALL) != SLURM_SUCCESS)
        return false;

    /* gpu:a100:4(S:0-1),shard:8 */
    const char *gres = nodes->record_count ? nodes->node_array->gres : NULL;

    for (const char *at = gres; at && (at = strstr(at, "gpu:")); at++) {
        const char *name = at + strlen("gpu:");
        int length = (int)strcspn(name, ":,(");

        if (at == gres || at[-1] == ',') {
            snprintf(type, SF_NAME_SIZE, "%.*s", name[length] == ':' ? length : 0, name);
            found++;
        }
    }
    slurm_free_node_info_msg(nodes);
    return found == 1 && sf_hostlist_name_ok(type);
}

char *sf_view_job_nodes(const char *job, struct sf_error *error)
{
    job_info_msg_t *jobs = NULL;
    char *nodes = NULL;
    int id;

    if (!sf_text_to_int(job, 1, INT_MAX, &id)) {
        sf_error_set(error, "\"%.80s\" is not a job's number", job);
        return NULL;
    }
    if (sf_site_connect(error) < 0)
        return NULL;
    if (slurm_load_job(&jobs, (uint32_t)id, SHOW_ALL) != SLURM_SUCCESS) {
        sf_error_set(error, "cannot find job %d: %s", id, slurm_strerror(errno));
        return NULL;
    }
    sf_error_set(error, "job %d has no nodes yet", id);
    /* An array's or a heterogeneous job's first number brings all its records. */
    for (uint32_t i = 0; i < jobs->record_count && !nodes; i++) {
        const job_info_t *record = &jobs->job_array[i];

        if (record->job_id == (uint32_t)id && record->nodes && *record->nodes &&
            !(nodes = strdup(record->nodes)))
            sf_error_set(error, "out of memory");
    }
    slurm_free_job_info_msg(jobs);
    return nodes;
}
