/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/slurm/view.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "plugin/core/extra.h"
#include "plugin/core/intern.h"
#include "plugin/slurm/internal.h"

/* When all nodes publish at once, node queries spend at most one part in this many on rebuilding.
 */
#define PUBLISH_DUTY 20

/* How many nodes ahead to load, and the cache lines of a usual summary. */
#define PREFETCH 4
#define SUMMARY_LINES 6

/* What tells one version of a file from the next. */
struct stamp {
    uint64_t path;
    uint64_t inode;
    int64_t size;
    struct timespec changed;
    int64_t failure; /* errno */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct state {
    struct sf_view view;
    struct sf_conf *conf;
    struct sf_map *map;
    struct sf_cluster *cluster;
    struct stamp conf_stamp, map_stamp;
    struct sf_error conf_error, map_error, cluster_error;
    bool stale;
    time_t conf_checked;
    time_t nodes_checked;
    uint64_t *hashes; /* of each node's name and Extra */
    int hash_count;
    unsigned published;
    double built_at, build_seconds;
} state;

static double clock_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool has_changed(const char *path, struct stamp *last)
{
    struct stamp now = {sf_intern_hash(path, strlen(path))};
    struct stat status;

    if (stat(path, &status) < 0)
        now.failure = errno;
    else
        now = (struct stamp){now.path, status.st_ino, status.st_size, status.st_ctim};

    bool changed = memcmp(&now, last, sizeof(now)) != 0;

    *last = now;
    return changed;
}

static void log_failure(const struct sf_error *failure, const char *consequence)
{
    error("fabric: %.*s; %s", (int)strcspn(failure->text, "\n"), failure->text, consequence);
}

static void refresh_conf(void)
{
    char *path = get_extra_conf_path(SF_CONF_NAME);

    if (has_changed(path, &state.conf_stamp)) {
        struct sf_conf *conf = sf_conf_load(path, &state.conf_error);

        if (conf) {
            sf_conf_destroy(state.conf);
            state.conf = conf;
            state.stale = true;
        } else {
            log_failure(&state.conf_error, state.conf ? "the last good one stays in use"
                                                      : "no job with --fabric will run");
        }
    }
    xfree(path);
}

static void refresh_map(void)
{
    char *path = state.conf->map_file
                     ? xstrdup(state.conf->map_file)
                     : xstrdup_printf("%s/%s", slurm_conf.state_save_location, SF_MAP_NAME);

    if (has_changed(path, &state.map_stamp)) {
        struct sf_map *map = sf_map_load(path, &state.map_error);

        if (map) {
            sf_map_destroy(state.map);
            state.map = map;
            state.stale = true;
            info("fabric: read %s: %d nodes", path, map->node_count);
        } else if (state.map || state.conf->map_file || state.map_stamp.failure != ENOENT) {
            log_failure(&state.map_error, state.map ? "the last good map stays in use"
                                                    : "jobs that need the map will wait");
        }
    }
    xfree(path);
}

static uint64_t hash_node(int index)
{
    const node_record_t *node = node_record_table_ptr[index];
    uint64_t hash = 0;

    if (node && node->name)
        hash = sf_intern_hash(node->name, strlen(node->name));
    if (node && node->extra)
        hash += 3 * sf_intern_hash(node->extra, strlen(node->extra));
    return hash;
}

/*
 * The strings are scattered over the heap, and waiting for them takes longer than hashing. GCC
 * drops calls to a function that only prefetches, unless it is inlined first.
 */
static inline __attribute__((always_inline)) void prefetch_node(int index)
{
    if (index + PREFETCH < node_record_count && node_record_table_ptr[index + PREFETCH]) {
        __builtin_prefetch(&node_record_table_ptr[index + PREFETCH]->name);
        __builtin_prefetch(&node_record_table_ptr[index + PREFETCH]->extra);
    }

    const node_record_t *node = index < node_record_count ? node_record_table_ptr[index] : NULL;

    if (node && node->extra) {
        __builtin_prefetch(node->name);
        for (int line = 0; line < SUMMARY_LINES; line++)
            __builtin_prefetch(node->extra + (ptrdiff_t)64 * line);
    }
}

/* Returns whether any node may have changed. */
static bool hash_all_nodes(void)
{
    bool changed = !state.hashes || state.hash_count != node_record_count;

    if (changed) {
        free(state.hashes);
        state.hashes = calloc((size_t)node_record_count + 1, sizeof(*state.hashes));
        state.hash_count = state.hashes ? node_record_count : 0;
    }
    for (int i = 0; i < state.hash_count; i++) {
        prefetch_node(i + PREFETCH);

        uint64_t hash = hash_node(i);

        changed |= hash != state.hashes[i];
        state.hashes[i] = hash;
    }
    return changed;
}

static bool any_changed(bitstr_t *nodes)
{
    SF_EACH_BIT (i, nodes) {
        prefetch_node(i + PREFETCH);
        if (i < state.hash_count && hash_node(i) != state.hashes[i])
            return true;
    }
    return false;
}

static void refresh_nodes(bitstr_t *offered)
{
    time_t now = time(NULL);
    bool recent = now == state.nodes_checked && state.hash_count == node_record_count;

    /* last_node_update counts whole seconds, so only an older one proves that nothing changed. */
    if (recent && (last_node_update < now || (offered && !any_changed(offered))))
        return;
    state.stale |= hash_all_nodes();
    state.nodes_checked = now;
}

static void rebuild(void)
{
    static const struct sf_map no_map;
    struct sf_cluster_source *sources = calloc((size_t)node_record_count + 1, sizeof(*sources));
    bool failed_before = state.view.generation && !state.cluster;
    double start = clock_seconds();

    for (int i = 0; sources && i < node_record_count; i++) {
        const node_record_t *node = node_record_table_ptr[i];

        if (node && node->name && *node->name)
            sources[i] = (struct sf_cluster_source){node->name, node->extra};
    }
    sf_cluster_destroy(state.cluster);
    sf_error_set(&state.cluster_error, "out of memory");
    state.cluster =
        !sources ? NULL
                 : sf_cluster_create(sources, node_record_count, state.map ? state.map : &no_map,
                                     state.conf, &state.cluster_error);
    if (!state.cluster && !failed_before)
        log_failure(&state.cluster_error, "no job with --fabric will run");
    free(sources);
    state.stale = !state.cluster;
    state.view.generation++;
    state.built_at = clock_seconds();
    state.build_seconds = state.built_at - start;
}

static void refresh(enum sf_view_need need, bitstr_t *offered)
{
    time_t now = time(NULL);

    if (need != SF_VIEW_POLICY || now != state.conf_checked)
        refresh_conf();
    state.conf_checked = now;
    if (need == SF_VIEW_CLUSTER && state.conf) {
        refresh_map();
        refresh_nodes(offered);
        if (state.stale)
            rebuild();
    }
    state.view.conf = state.conf;
    state.view.cluster = need == SF_VIEW_CLUSTER ? state.cluster : NULL;
    state.view.problem = state.conf ? state.cluster_error.text : state.conf_error.text;
    state.view.map_problem = state.map ? NULL : state.map_error.text;
}

const struct sf_view *sf_view_acquire(enum sf_view_need need)
{
    pthread_mutex_lock(&lock);
    if (need != SF_VIEW_AS_TESTED)
        refresh(need, NULL);
    else if (!state.view.cluster || state.view.cluster->node_count != node_record_count)
        refresh(SF_VIEW_CLUSTER, NULL);
    return &state.view;
}

const struct sf_view *sf_view_acquire_for(bitstr_t *offered)
{
    pthread_mutex_lock(&lock);
    refresh(SF_VIEW_CLUSTER, offered);
    return &state.view;
}

void sf_view_release(void)
{
    pthread_mutex_unlock(&lock);
}

/* Returns whether the node's Extra changed. */
static bool publish_node(int index)
{
    node_record_t *node = node_record_table_ptr[index];
    struct sf_text place = {0};
    size_t length = 0;
    const char *old = sf_extra_find(node->extra, SF_EXTRA_PLACE, &length);
    char *extra = NULL;

    sf_cluster_format_place(state.cluster, index, &place);
    if (!place.failed &&
        (length != place.length || (old && memcmp(old, sf_text_get(&place), length) != 0)))
        extra = sf_extra_set(node->extra, SF_EXTRA_PLACE, place.data);
    sf_text_free(&place);
    if (!extra)
        return false;
    xfree(node->extra);
    node->extra = *extra ? xstrdup(extra) : NULL;
    free(extra);
    return true;
}

void sf_view_publish(void)
{
    bool changed = false;

    pthread_mutex_lock(&lock);
    if (state.build_seconds < 0.002 ||
        clock_seconds() - state.built_at > PUBLISH_DUTY * state.build_seconds) {
        refresh(SF_VIEW_CLUSTER, NULL);
        for (int i = 0; state.cluster && state.published != state.view.generation &&
                        i < state.cluster->node_count;
             i++)
            changed |= state.cluster->nodes[i].name && publish_node(i);
        state.published = state.view.generation;
    }
    if (changed) {
        hash_all_nodes();
        last_node_update = time(NULL);
    }
    pthread_mutex_unlock(&lock);
}

void sf_view_fini(void)
{
    pthread_mutex_lock(&lock);
    sf_conf_destroy(state.conf);
    sf_map_destroy(state.map);
    sf_cluster_destroy(state.cluster);
    free(state.hashes);
    state = (struct state){0};
    pthread_mutex_unlock(&lock);
}
