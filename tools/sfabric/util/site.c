/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/util/site.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "plugin/core/util/child.h"
#include "tools/sfabric/util/slurm_file.h"

/* What slurm_init has read. The type is public, and fixed within libslurm's release. */
extern slurm_conf_t slurm_conf __attribute__((weak));

const char *sf_site_slurm_conf(void)
{
    static const char *const usual[] = {
        (SF_SLURM_SYSCONFDIR "/slurm.conf"), "/etc/slurm/slurm.conf",
        "/etc/slurm-llnl/slurm.conf",        "/usr/local/etc/slurm.conf",
        "/run/slurm/conf/slurm.conf",
    };
    const char *given = getenv("SLURM_CONF");

    if (given && *given)
        return access(given, F_OK) == 0 ? given : NULL;
    for (size_t i = 0; i < SF_COUNT(usual); i++)
        if (access(usual[i], F_OK) == 0)
            return usual[i];
    return NULL;
}

static int init_slurm(void *path)
{
    slurm_init(path);
    return 0;
}

/* libslurm exits on a configuration that it dislikes, so a child tries first. */
static int try_init(const char *path, struct sf_error *error)
{
    const struct sf_child_options options = {.err = SF_CHILD_CAPTURE};
    struct sf_text output = {0};
    struct sf_child child;
    char complaint[512];

    if (sf_child_fork(&child, init_slurm, (void *)path, &options) < 0)
        return sf_fail(error, "cannot start a process: %s", strerror(errno));
    sf_child_read_all(&child, &output, SF_CHILD_NO_DEADLINE);
    SF_COPY(complaint, sf_text_get(&output));
    sf_text_free(&output);
    if (sf_child_wait(&child, SF_CHILD_NO_DEADLINE) == 0 && child.exit_code == 0)
        return 0;
    return sf_fail(error, "%s: Slurm cannot use its configuration\n%s",
                   path ? path : getenv("SLURM_CONF_SERVER"), sf_text_trim(complaint));
}

int sf_site_connect(struct sf_error *error)
{
    static bool connected;
    const char *path = sf_site_slurm_conf();
    const char *given = getenv("SLURM_CONF");

    if (connected)
        return 0;
    if (!path && given && *given)
        return sf_fail(error, "%s: cannot read: %s", given, strerror(errno));
    if (!path && !getenv("SLURM_CONF_SERVER"))
        return sf_fail(error, "no slurm.conf was found; set SLURM_CONF");
    if (try_init(path, error) < 0)
        return -1;
    slurm_init(path);
    connected = true;
    return 0;
}

int sf_site_ping(struct sf_error *error)
{
    if (sf_site_connect(error) < 0)
        return -1;
    /* Pings do not go to SlurmctldAddr, which may be the only way to the controller. */
    if (!&slurm_conf || slurm_conf.slurmctld_addr)
        return 0;
    for (uint32_t i = 0; i < slurm_conf.control_cnt; i++)
        if (slurm_ping((int)i) == SLURM_SUCCESS)
            return 0;
    return sf_fail(error, "slurmctld does not answer: %s", slurm_strerror(errno));
}

struct sf_conf *sf_site_conf(const char *path, struct sf_error *error)
{
    const char *slurm_path = sf_site_slurm_conf();
    char beside[PATH_MAX];

    if (path && access(path, F_OK) < 0) {
        sf_error_set(error, "%s: cannot read: %s", path, strerror(errno));
        return NULL;
    }
    if (path)
        return sf_conf_load(path, error);
    if (!slurm_path)
        return sf_conf_parse("", 0, SF_CONF_NAME, error);
    sf_slurm_file_locate(beside, slurm_path, SF_CONF_NAME);
    return sf_conf_load(beside, error);
}

char *sf_site_map_path(const struct sf_conf *conf, struct sf_error *error)
{
    struct sf_text path = {0};
    slurm_conf_t *live = NULL;

    if (conf && conf->map_file) {
        sf_text_puts(&path, conf->map_file);
    } else if (sf_site_connect(error) < 0) {
        return NULL;
    } else if (slurm_load_ctl_conf(0, &live) == SLURM_SUCCESS) {
        sf_text_printf(&path, "%s/%s", live->state_save_location, SF_MAP_NAME);
        slurm_free_ctl_conf(live);
    } else {
        sf_error_set(error, "cannot ask slurmctld for StateSaveLocation: %s",
                     slurm_strerror(errno));
        return NULL;
    }
    if (path.failed)
        sf_error_set(error, "out of memory");
    return sf_text_take(&path);
}

node_info_msg_t *sf_site_nodes(struct sf_error *error)
{
    node_info_msg_t *nodes = NULL;

    if (sf_site_connect(error) < 0)
        return NULL;
    if (slurm_load_node(0, &nodes, SHOW_ALL | SHOW_DETAIL | SHOW_MIXED) == SLURM_SUCCESS)
        return nodes;
    sf_error_set(error, "cannot ask slurmctld for its nodes: %s", slurm_strerror(errno));
    return NULL;
}

struct sf_cluster *sf_site_cluster(const node_info_msg_t *nodes, const struct sf_map *map,
                                   const struct sf_conf *conf, struct sf_error *error)
{
    struct sf_cluster_source *sources = calloc(nodes->record_count + 1, sizeof(*sources));

    if (!sources) {
        sf_error_set(error, "out of memory");
        return NULL;
    }
    for (uint32_t i = 0; i < nodes->record_count; i++) {
        const node_info_t *node = &nodes->node_array[i];

        if (node->name && *node->name)
            sources[i].name = node->name;
        sources[i].extra = node->extra;
        sources[i].powered_down =
            node->node_state &
            (NODE_STATE_POWERED_DOWN | NODE_STATE_POWERING_DOWN | NODE_STATE_POWERING_UP);
    }

    struct sf_cluster *cluster =
        sf_cluster_create(sources, (int)nodes->record_count, map, conf, error);

    free(sources);
    return cluster;
}

const char *sf_site_node_name(void)
{
    static char host[HOST_NAME_MAX + 1];
    const char *given = getenv("SLURMD_NODENAME");

    if (given && *given)
        return given;
    if (gethostname(host, sizeof(host) - 1) < 0)
        *host = '\0';
    host[strcspn(host, ".")] = '\0';
    return host;
}
