/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reads to the end. NULL with errno set, which is EFBIG past the limit. */
static char *read_all(int fd, size_t expected, size_t limit, size_t *length)
{
    size_t capacity = expected + 4096;
    char *data = malloc(capacity);

    *length = 0;
    if (!data)
        return NULL;
    for (;;) {
        ssize_t got = read(fd, data + *length, capacity - *length - 1);

        if (got == 0)
            break;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            goto fail;
        *length += (size_t)got;
        if (*length > limit) {
            errno = EFBIG;
            goto fail;
        }
        if (*length + 1 < capacity)
            continue;
        capacity *= 2;

        char *larger = realloc(data, capacity);

        if (!larger)
            goto fail;
        data = larger;
    }
    data[*length] = '\0';
    return data;
fail:
    free(data);
    return NULL;
}

/* Makes the message from errno. */
static void describe_failure(const char *path, size_t limit, struct sf_error *error)
{
    if (errno != EFBIG)
        sf_error_set(error, "%s: cannot read: %s", path, strerror(errno));
    else if (limit >> 20)
        sf_error_set(error, "%s: larger than the limit of %zu MiB", path, limit >> 20);
    else
        sf_error_set(error, "%s: larger than the limit of %zu KiB", path, limit >> 10);
}

static char *read_open_file(int fd, const char *path, bool only_regular, size_t limit,
                            size_t *length, struct sf_error *error)
{
    struct stat status;

    if (fstat(fd, &status) < 0)
        goto fail;
    if (only_regular && !S_ISREG(status.st_mode)) {
        sf_error_set(error, "%s: cannot read: not a regular file", path);
        errno = EINVAL;
        return NULL;
    }
    if (S_ISREG(status.st_mode) && (size_t)status.st_size > limit) {
        errno = EFBIG;
        goto fail;
    }

    char *data = read_all(fd, (size_t)status.st_size, limit, length);

    if (data)
        return data;
fail:
    describe_failure(path, limit, error);
    return NULL;
}

static char *read_file(const char *path, bool only_regular, size_t limit, size_t *length,
                       struct sf_error *error)
{
    int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY;
    size_t unwanted_length;

    if (only_regular)
        flags |= O_NONBLOCK;
    if (!length)
        length = &unwanted_length;
    *length = 0;

    int fd = open(path, flags);

    if (fd < 0) {
        describe_failure(path, limit, error);
        return NULL;
    }

    char *data = read_open_file(fd, path, only_regular, limit, length, error);
    int saved = errno;

    close(fd);
    errno = saved;
    return data;
}

char *sf_file_read(const char *path, size_t limit, size_t *length, struct sf_error *error)
{
    return read_file(path, false, limit, length, error);
}

char *sf_file_read_regular(const char *path, size_t limit, size_t *length, struct sf_error *error)
{
    return read_file(path, true, limit, length, error);
}

static int write_all(int fd, const char *data, size_t length)
{
    while (length) {
        ssize_t put = write(fd, data, length);

        if (put < 0 && errno == EINTR)
            continue;
        if (put < 0)
            return -1;
        data += put;
        length -= (size_t)put;
    }
    return 0;
}

int sf_file_replace(const char *path, const char *data, size_t length, mode_t mode,
                    struct sf_error *error)
{
    char temporary[PATH_MAX];
    struct stat status;

    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return sf_fail(error, "%s: cannot write: not a regular file", path);
    if (snprintf(temporary, sizeof(temporary), "%s.XXXXXX", path) >= (int)sizeof(temporary))
        return sf_fail(error, "%s: cannot write: %s", path, strerror(ENAMETOOLONG));

    int fd = mkostemp(temporary, O_CLOEXEC);

    if (fd < 0)
        return sf_fail(error, "%s: cannot write: %s", path, strerror(errno));

    bool written = write_all(fd, data, length) == 0 && fchmod(fd, mode) == 0 && fsync(fd) == 0;

    if (close(fd) == 0 && written && rename(temporary, path) == 0)
        return 0;
    sf_error_set(error, "%s: cannot write: %s", path, strerror(errno));
    unlink(temporary);
    return -1;
}
