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
    while (data) {
        ssize_t got = read(fd, data + *length, capacity - *length - 1);

        if (got == 0) {
            data[*length] = '\0';
            return data;
        }
        if (got < 0 && errno != EINTR)
            break;
        *length += got > 0 ? (size_t)got : 0;
        if (*length > limit) {
            errno = EFBIG;
            break;
        }
        if (*length + 1 == capacity) {
            char *larger = realloc(data, capacity *= 2);

            if (!larger)
                break;
            data = larger;
        }
    }
    free(data);
    return NULL;
}

static char *read_file(const char *path, bool regular, size_t limit, size_t *length,
                       struct sf_error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (regular ? O_NONBLOCK : 0));
    const char *reason = NULL;
    struct stat status;
    char *data = NULL;
    size_t size = 0;

    if (fd >= 0 && fstat(fd, &status) == 0) {
        if (regular && !S_ISREG(status.st_mode)) {
            reason = "not a regular file";
            errno = EINVAL;
        } else if (S_ISREG(status.st_mode) && (size_t)status.st_size > limit) {
            errno = EFBIG;
        } else {
            data = read_all(fd, (size_t)status.st_size, limit, &size);
        }
    }

    int saved = errno;

    if (!data && saved == EFBIG)
        sf_error_set(error, "%s: larger than the limit of %zu %s", path,
                     limit >> (limit >> 20 ? 20 : 10), limit >> 20 ? "MiB" : "KiB");
    else if (!data)
        sf_error_set(error, "%s: cannot read: %s", path, reason ? reason : strerror(saved));
    if (fd >= 0)
        close(fd);
    if (length)
        *length = size;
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

    int rc = write_all(fd, data, length) < 0 || fchmod(fd, mode) < 0 || fsync(fd) < 0 ? -1 : 0;

    if (close(fd) < 0 || rc < 0 || rename(temporary, path) < 0) {
        rc = sf_fail(error, "%s: cannot write: %s", path, strerror(errno));
        unlink(temporary);
    }
    return rc;
}
