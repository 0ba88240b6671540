/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/scan/store.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "plugin/core/format/extra.h"
#include "plugin/core/util/file.h"
#include "tools/sfabric/util/command.h"
#include "tools/sfabric/util/site.h"

#define LOCK_TRIES 500
#define LOCK_PAUSE_US 20000
#define AWAIT_SECONDS 10
#define AWAIT_PAUSE_US 100000

/*
 * The lock only makes a scan compare itself with the very last map; the file is safe without it.
 * So we go on where there are no locks, or where someone who can read the directory holds one.
 */
static int lock_directory(const char *path)
{
    char copy[PATH_MAX];

    SF_COPY(copy, path);

    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return -1;
    for (int i = 0; i < LOCK_TRIES; i++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            break;
        usleep(LOCK_PAUSE_US);
    }
    return fd;
}

static bool is_newer(const char *path)
{
    size_t length;
    char *text = sf_file_read_regular(path, SF_MAP_MAX_BYTES, &length, NULL);
    if (!text)
        return false;

    struct json_object *json = sf_json_parse(text, length, path, "map", INT_MAX, NULL);
    bool newer = sf_json_int(json, "format", 0) > SF_MAP_FORMAT;

    json_object_put(json);
    free(text);
    return newer;
}

int sf_store_open(struct sf_store *store, const char *path, bool force, struct sf_error *error)
{
    struct stat status;

    *store = (struct sf_store){.path = path, .lock = lock_directory(path)};
    if (stat(path, &status) < 0 || !status.st_size || !S_ISREG(status.st_mode))
        return 0;
    store->last = sf_map_load(path, error);
    if (!store->last && !force && is_newer(path))
        return sf_fail(error, "%s, or replace it with --force", error->text);
    if (!store->last)
        sf_command_warn("%s; it will be replaced", error->text);
    return 0;
}

int sf_store_save(const struct sf_store *store, const struct sf_map *map, struct sf_error *error)
{
    struct sf_text text = {0};

    int rc;

    sf_map_format(map, &text);
    /* root scans and SlurmUser reads, whatever the umask. */
    if (text.failed)
        rc = sf_fail_memory(error);
    else
        rc = sf_file_replace(store->path, text.data, text.length, 0644, error);

    sf_text_free(&text);
    return rc;
}

static bool controller_places_nodes(void)
{
    slurm_conf_t *live = NULL;

    if (slurm_load_ctl_conf(0, &live) != SLURM_SUCCESS)
        return false;

    bool ours = live->select_type && strstr(live->select_type, "fabric");

    slurm_free_ctl_conf(live);
    return ours;
}

static bool shows_place(const struct sf_cluster *cluster, int index, const char *extra)
{
    struct sf_text place = {0};
    size_t length = 0;
    const char *shown = sf_extra_find(extra, SF_EXTRA_LOCATION, &length);

    sf_cluster_format_location(cluster, index, &place);

    bool same =
        length == place.length && (!shown || memcmp(shown, sf_text_get(&place), length) == 0);

    sf_text_free(&place);
    return same;
}

/* False too if the controller cannot be asked. */
static bool controller_lags(const struct sf_map *map, const struct sf_conf *conf)
{
    node_info_msg_t *nodes = sf_site_nodes(NULL);
    bool lags = false;

    if (!nodes)
        return false;

    struct sf_cluster *cluster = sf_site_cluster(nodes, map, conf, NULL);

    if (!cluster)
        goto done;
    for (int i = 0; i < cluster->node_count; i++) {
        lags = cluster->nodes[i].name && !shows_place(cluster, i, nodes->node_array[i].extra);
        if (lags)
            break;
    }
done:
    sf_cluster_destroy(cluster);
    slurm_free_node_info_msg(nodes);
    return lags;
}

void sf_store_await_controller(const struct sf_map *map, const struct sf_conf *conf)
{
    time_t deadline = time(NULL) + AWAIT_SECONDS;

    if (!controller_places_nodes())
        return;
    while (controller_lags(map, conf)) {
        if (time(NULL) >= deadline) {
            sf_command_warn("the map is saved, but the controller does not yet place the nodes as "
                            "it and this " SF_CONF_NAME " do; see sfabric doctor");
            return;
        }
        usleep(AWAIT_PAUSE_US);
    }
}

void sf_store_close(struct sf_store *store)
{
    if (store->lock >= 0)
        close(store->lock);
    sf_map_destroy(store->last);
    *store = (struct sf_store){.lock = -1};
}
