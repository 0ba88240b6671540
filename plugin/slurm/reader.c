/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/slurm/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "plugin/core/util/intern.h"
#include "plugin/slurm/controller.h"
#include "plugin/slurm/internal.h"
#include "plugin/slurm/policy.h"

#define RECORD_RETRY_SECONDS 3

struct sf_reader {
    /* Shared. The lock is never held during a file system call. */
    pthread_mutex_t lock;
    pthread_cond_t offered;
    struct sf_files offer; /* its `conf` and `map` are NULL once taken */
    char next_directory[PATH_MAX];
    bool stopping;

    /* The thread's own. */
    char directory[PATH_MAX]; /* StateSaveLocation */
    struct sf_policy_file policy;
    char map_file[PATH_MAX]; /* MapFile=, or "" */
    struct sf_watch map;
    uint64_t map_digest; /* of the map in use; 0 if there is none */
    struct sf_error map_problem;
    bool record_stale;
    double record_at;
};

static void offer_conf(struct sf_reader *reader, struct sf_conf *conf)
{
    const struct sf_policy_file *policy = &reader->policy;
    struct sf_files *offer = &reader->offer;
    bool lost_copy = policy->absent && policy->origin == SF_CONF_FROM_NOWHERE;

    pthread_mutex_lock(&reader->lock);
    if (conf) {
        sf_conf_destroy(offer->conf);
        offer->conf = conf;
    }
    offer->conf_tried = true;
    offer->never_good = lost_copy || (!policy->text && !policy->absent);
    offer->may_bind = lost_copy || (offer->never_good && policy->may_bind);
    offer->conf_problem = lost_copy ? policy->saved_problem : policy->problem;
    offer->serial++;
    pthread_cond_broadcast(&reader->offered);
    pthread_mutex_unlock(&reader->lock);
}

static void offer_map(struct sf_reader *reader, struct sf_map *map)
{
    struct sf_files *offer = &reader->offer;

    pthread_mutex_lock(&reader->lock);
    if (map) {
        sf_map_destroy(offer->map);
        offer->map = map;
    }
    offer->map_tried = true;
    offer->map_problem = reader->map_problem;
    offer->serial++;
    pthread_cond_broadcast(&reader->offered);
    pthread_mutex_unlock(&reader->lock);
}

static void watch_in_directory(struct sf_reader *reader, struct sf_watch *watch, const char *name)
{
    char *path = xstrdup_printf("%s/%s", reader->directory, name);

    sf_watch_set_path(watch, path);
    xfree(path);
}

static void update_conf(struct sf_reader *reader)
{
    struct sf_conf *conf;

    watch_in_directory(reader, &reader->policy.saved, SF_SAVED_CONF_NAME);
    if (!sf_policy_update(&reader->policy, sf_controller_in_control(), &conf))
        return;
    if (conf)
        SF_COPY(reader->map_file, conf->map_file ? conf->map_file : "");
    offer_conf(reader, conf);
    sf_policy_log(&reader->policy);
    reader->record_stale = true;
}

/* Leaves out the time of the scan, which placement does not use. Never 0. */
static uint64_t digest_map(const struct sf_map *map, const struct sf_content *content)
{
    struct sf_map timeless = *map;
    struct sf_text text = {0};

    timeless.scanned = 0;
    sf_map_format(&timeless, &text);

    uint64_t digest = text.failed ? sf_intern_hash(content->text, content->length)
                                  : sf_intern_hash(text.data, text.length);

    sf_text_free(&text);
    return digest | 1;
}

static void note_bad_map(struct sf_reader *reader, struct sf_content *content)
{
    /* Many sites need no map. */
    bool expected = content->failure == ENOENT && !reader->map_digest && !*reader->map_file;

    sf_watch_retry(&reader->map);
    content->problem.text[strcspn(content->problem.text, "\n")] = '\0';
    if (strcmp(content->problem.text, reader->map_problem.text) == 0)
        return;
    reader->map_problem = content->problem;
    offer_map(reader, NULL);
    if (reader->map_digest)
        error("fabric: %s; the last good map stays in use", content->problem.text);
    else if (!expected)
        error("fabric: %s; jobs that need the map will wait", content->problem.text);
}

static void note_good_map(struct sf_reader *reader, struct sf_map *map, uint64_t digest)
{
    int nodes = map->node_count;

    *reader->map_problem.text = '\0';
    if (digest == reader->map_digest) {
        sf_map_destroy(map);
        info("fabric: read %s: %d nodes, unchanged", reader->map.path, nodes);
        return;
    }
    reader->map_digest = digest;
    reader->record_stale = true;
    offer_map(reader, map);
    info("fabric: read %s: %d nodes", reader->map.path, nodes);
}

static void update_map(struct sf_reader *reader)
{
    struct sf_content content;
    struct sf_map *map = NULL;

    if (*reader->map_file)
        sf_watch_set_path(&reader->map, reader->map_file);
    else
        watch_in_directory(reader, &reader->map, SF_MAP_NAME);
    if (!sf_watch_read(&reader->map, SF_MAP_MAX_BYTES, &content))
        return;
    if (content.text)
        map = sf_map_parse(content.text, content.length, reader->map.path, &content.problem);
    if (map)
        note_good_map(reader, map, digest_map(map, &content));
    else
        note_bad_map(reader, &content);
    free(content.text);
}

/* A failure is not logged: Slurm itself says when it cannot write there, and so does doctor. */
static void update_record(struct sf_reader *reader)
{
    const struct sf_policy_file *policy = &reader->policy;

    if (!reader->record_stale || sf_watch_clock() < reader->record_at)
        return;

    struct sf_loaded loaded = {.origin = policy->origin,
                               .digest = policy->digest,
                               .problem = policy->problem,
                               .save_error = policy->save_error,
                               .has_map = reader->map_digest != 0};

    SF_COPY(loaded.path, policy->own.path);
    if (sf_loaded_write(&loaded, reader->directory, sf_controller_index(), NULL) == 0)
        reader->record_stale = false;
    else
        reader->record_at = sf_watch_clock() + RECORD_RETRY_SECONDS;
}

/* Returns whether to go on. */
static bool take_orders(struct sf_reader *reader)
{
    pthread_mutex_lock(&reader->lock);

    bool stopping = reader->stopping;

    if (strcmp(reader->directory, reader->next_directory) != 0) {
        SF_COPY(reader->directory, reader->next_directory);
        reader->policy.unsaved = reader->policy.text != NULL;
        reader->record_stale = reader->policy.settled;
    }
    pthread_mutex_unlock(&reader->lock);
    return !stopping;
}

static void destroy(struct sf_reader *reader)
{
    if (reader->map.events >= 0)
        close(reader->map.events);
    sf_policy_free(&reader->policy);
    sf_conf_destroy(reader->offer.conf);
    sf_map_destroy(reader->offer.map);
    pthread_cond_destroy(&reader->offered);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}

static void *run(void *argument)
{
    struct sf_reader *reader = argument;
    struct sf_watch *const watches[] = {&reader->policy.own, &reader->policy.saved, &reader->map};

    while (take_orders(reader)) {
        update_conf(reader);
        if (reader->policy.origin != SF_CONF_FROM_NOWHERE)
            update_map(reader);
        if (sf_controller_in_control() && sf_policy_save(&reader->policy))
            reader->record_stale = true;
        update_record(reader);
        sf_watch_wait(watches, SF_COUNT(watches));
    }
    destroy(reader);
    return NULL;
}

struct sf_reader *sf_reader_start(const char *conf_path, const char *state_directory)
{
    struct sf_reader *reader = calloc(1, sizeof(*reader));
    pthread_t thread;

    if (!reader) {
        error("fabric: out of memory");
        return NULL;
    }
    pthread_mutex_init(&reader->lock, NULL);
    pthread_cond_init(&reader->offered, NULL);
    reader->map.events = sf_watch_open();
    reader->policy.own.events = reader->map.events;
    reader->policy.saved.events = reader->map.events;
    sf_watch_set_path(&reader->policy.own, conf_path);
    SF_COPY(reader->next_directory, state_directory);
    if (sf_controller_start_thread(&thread, "fabric-files", run, reader) < 0) {
        destroy(reader);
        return NULL;
    }
    pthread_detach(thread);
    return reader;
}

void sf_reader_await(struct sf_reader *reader, int seconds)
{
    const struct sf_files *offer = &reader->offer;
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    pthread_mutex_lock(&reader->lock);
    /* Without settings the map is not looked for. */
    while (!offer->map_tried && !offer->never_good)
        if (pthread_cond_timedwait(&reader->offered, &reader->lock, &deadline) != 0)
            break;
    pthread_mutex_unlock(&reader->lock);
}

void sf_reader_set_state_directory(struct sf_reader *reader, const char *directory)
{
    pthread_mutex_lock(&reader->lock);
    SF_COPY(reader->next_directory, directory);
    pthread_mutex_unlock(&reader->lock);
}

unsigned sf_reader_serial(struct sf_reader *reader)
{
    pthread_mutex_lock(&reader->lock);

    unsigned serial = reader->offer.serial;

    pthread_mutex_unlock(&reader->lock);
    return serial;
}

bool sf_reader_take(struct sf_reader *reader, struct sf_files *files)
{
    struct sf_conf *conf = files->conf;
    struct sf_map *map = files->map;

    if (sf_reader_serial(reader) == files->serial)
        return false;
    pthread_mutex_lock(&reader->lock);
    *files = reader->offer;
    reader->offer.conf = NULL;
    reader->offer.map = NULL;
    pthread_mutex_unlock(&reader->lock);

    bool replaced = files->conf || files->map;

    if (files->conf)
        sf_conf_destroy(conf);
    else
        files->conf = conf;
    if (files->map)
        sf_map_destroy(map);
    else
        files->map = map;
    return replaced;
}

void sf_reader_stop(struct sf_reader *reader)
{
    if (!reader)
        return;
    pthread_mutex_lock(&reader->lock);
    reader->stopping = true;
    pthread_mutex_unlock(&reader->lock);
}
