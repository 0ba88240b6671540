/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/slurm/watch.h"

#include <errno.h>
#include <libgen.h>
#include <poll.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "plugin/core/util/file.h"
#include "plugin/core/util/text.h"

#define POLL_SECONDS 0.25
#define SETTLE_SECONDS 0.2
#define RETRY_SECONDS 3

double sf_watch_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int sf_watch_open(void)
{
    return inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
}

void sf_watch_set_path(struct sf_watch *watch, const char *path)
{
    if (strcmp(watch->path, path) == 0)
        return;
    SF_COPY(watch->path, path);
    watch->urgent = true;
}

/* Notes the file's stamp. Returns whether it differs from the last one. */
static bool has_changed(struct sf_watch *watch)
{
    struct sf_stamp now = {0};
    struct stat status;

    if (stat(watch->path, &status) == 0)
        now = (struct sf_stamp){status.st_ino, status.st_size, status.st_ctim};
    else
        now.failure = errno;
    if (memcmp(&now, &watch->seen, sizeof(now)) == 0)
        return false;
    watch->seen = now;
    watch->due_at = sf_watch_clock() + SETTLE_SECONDS;
    return true;
}

/* The directory is watched, since the file may be replaced. Polling covers a failure here. */
static void subscribe(const struct sf_watch *watch)
{
    char copy[PATH_MAX];

    SF_COPY(copy, watch->path);
    if (watch->events >= 0)
        inotify_add_watch(watch->events, dirname(copy), IN_CLOSE_WRITE | IN_MOVED_TO);
}

bool sf_watch_read(struct sf_watch *watch, size_t limit, struct sf_content *content)
{
    has_changed(watch);
    if (!watch->urgent && (!watch->due_at || sf_watch_clock() < watch->due_at))
        return false;
    watch->urgent = false;
    watch->due_at = 0;
    subscribe(watch);

    *content = (struct sf_content){0};
    content->text = sf_file_read_regular(watch->path, limit, &content->length, &content->problem);
    if (!content->text)
        content->failure = errno;
    /* It was written while we read it. */
    if (has_changed(watch)) {
        free(content->text);
        return false;
    }
    watch->read_once = true;
    return true;
}

void sf_watch_retry(struct sf_watch *watch)
{
    watch->due_at = sf_watch_clock() + RETRY_SECONDS;
}

/* Marks the watches whose files have this name. Returns whether there are any. */
static bool mark_written(struct sf_watch *const *watches, int count, const char *name)
{
    bool any = false;

    for (int i = 0; i < count; i++) {
        const char *slash = strrchr(watches[i]->path, '/');

        if (strcmp(slash ? slash + 1 : watches[i]->path, name) == 0) {
            watches[i]->urgent = true;
            any = true;
        }
    }
    return any;
}

/* Returns whether to stop waiting: one of the files was written, or the descriptor is broken. */
static bool read_events(struct sf_watch *const *watches, int count)
{
    alignas(struct inotify_event) char buffer[4096];
    ssize_t length = read(watches[0]->events, buffer, sizeof(buffer));
    bool any = false;

    if (length < 0) {
        usleep((useconds_t)(POLL_SECONDS * 1e6));
        return true;
    }
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const struct inotify_event *)(buffer + at);

        if (event->len && mark_written(watches, count, event->name))
            any = true;
        at += (ssize_t)(sizeof(*event) + event->len);
    }
    return any;
}

void sf_watch_wait(struct sf_watch *const *watches, int count)
{
    struct pollfd events = {watches[0]->events, POLLIN};
    double end = sf_watch_clock() + POLL_SECONDS;

    for (;;) {
        int milliseconds = (int)((end - sf_watch_clock()) * 1000);

        if (milliseconds <= 0 || poll(&events, 1, milliseconds) <= 0)
            return;
        if (read_events(watches, count))
            return;
    }
}
