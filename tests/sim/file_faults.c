/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A file system that fails, for LD_PRELOAD. While $SF_FILE_FAULTS/hang-NAME exists, stat() and
 * open() of any file called NAME hang, as on a dead NFS server, and leave hit-NAME there. While
 * fail-NAME exists, open() fails with EMFILE.
 */
#undef _FORTIFY_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static void locate(char flag[PATH_MAX], const char *fault, const char *path)
{
    const char *directory = getenv("SF_FILE_FAULTS");
    const char *slash = strrchr(path, '/');

    snprintf(flag, PATH_MAX, "%s/%s-%s", directory ? directory : "/nonexistent", fault,
             slash ? slash + 1 : path);
}

static bool has_fault(const char *fault, const char *path)
{
    char flag[PATH_MAX];

    locate(flag, fault, path);
    return access(flag, F_OK) == 0;
}

static void hang(const char *path)
{
    char flag[PATH_MAX];

    if (!has_fault("hang", path))
        return;
    locate(flag, "hit", path);
    mkdir(flag, 0755);
    while (has_fault("hang", path))
        usleep(20000);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
EXPORTED int stat(const char *path, struct stat *status)
{
    hang(path);
    return fstatat(AT_FDCWD, path, status, 0);
}

EXPORTED int open(const char *path, int flags, ...)
{
    mode_t mode = 0;

    if ((flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE) {
        va_list arguments;

        va_start(arguments, flags);
        mode = va_arg(arguments, mode_t);
        va_end(arguments);
    }
    hang(path);
    if (has_fault("fail", path)) {
        errno = EMFILE;
        return -1;
    }
    return openat(AT_FDCWD, path, flags, mode);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* What _FORTIFY_SOURCE makes of open() with two arguments. */
EXPORTED int fortified_open(const char *path, int flags) __asm__("__open_2");
EXPORTED int fortified_open(const char *path, int flags)
{
    return open(path, flags, 0);
}
