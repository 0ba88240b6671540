/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/host.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PORT_DIR "/sys/class/infiniband/%s/ports/%d"

const char *const sf_host_counter_names[SF_HOST_COUNTERS] = {
    "symbol_error",
    "port_rcv_errors",
    "link_error_recovery",
    "link_downed",
};

/* A path that does not fit becomes "", which names nothing. */
static SF_PRINTF(3, 0) void join(char *path, const char *root, const char *format, va_list args)
{
    int used = snprintf(path, PATH_MAX, "%s", root);

    if (used >= PATH_MAX ||
        vsnprintf(path + used, PATH_MAX - used, format, args) >= PATH_MAX - used)
        *path = '\0';
}

#define JOIN(path, root, format)        \
    do {                                \
        va_list args;                   \
        va_start(args, format);         \
        join(path, root, format, args); \
        va_end(args);                   \
    } while (0)

bool sf_host_read(char *buffer, size_t size, const char *root, const char *format, ...)
{
    char path[PATH_MAX];

    JOIN(path, root, format);

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    ssize_t got = fd < 0 ? -1 : read(fd, buffer, size - 1);
    size_t length = got < 0 ? 0 : (size_t)got;

    if (fd >= 0)
        close(fd);
    while (length && isspace((unsigned char)buffer[length - 1]))
        length--;
    buffer[length] = '\0';
    return got >= 0;
}

bool sf_host_exists(const char *root, const char *format, ...)
{
    char path[PATH_MAX];

    JOIN(path, root, format);
    return access(path, F_OK) == 0;
}

bool sf_host_find(char *name, size_t size, const char *prefix, const char *root, const char *format,
                  ...)
{
    char path[PATH_MAX];
    bool found = false;

    JOIN(path, root, format);

    DIR *directory = opendir(path);

    for (struct dirent *entry; directory && !found && (entry = readdir(directory));)
        found = strncmp(entry->d_name, prefix, strlen(prefix)) == 0 &&
                sf_text_copy(name, size, entry->d_name);
    if (directory)
        closedir(directory);
    return found;
}

enum sf_gid sf_host_gid(const char *root, const struct sf_port *port, int index)
{
    char gid[64];
    char type[64];

    if (!sf_host_read(gid, sizeof(gid), root, PORT_DIR "/gids/%d", port->device, port->number,
                      index))
        return sf_host_exists(root, PORT_DIR "/gids/0", port->device, port->number)
                   ? SF_GID_EMPTY
                   : SF_GID_UNKNOWN;
    /* Older kernels show an unused entry as the link-local prefix alone. */
    if (!gid[strspn(gid, "0:")] || strcmp(gid, "fe80:0000:0000:0000:0000:0000:0000:0000") == 0)
        return SF_GID_EMPTY;
    if (strncmp(gid, "fe80:", 5) == 0 ||
        strncmp(gid, "0000:0000:0000:0000:0000:ffff:a9fe", 34) == 0)
        return SF_GID_LINK_LOCAL;
    sf_host_read(type, sizeof(type), root, PORT_DIR "/gid_attrs/types/%d", port->device,
                 port->number, index);
    return strstr(type, "v1") ? SF_GID_V1 : SF_GID_ROUTABLE;
}

bool sf_host_has_imex_driver(const char *root)
{
    char devices[4096];

    return sf_host_read(devices, sizeof(devices), root, "/proc/devices") &&
           strstr(devices, "nvidia-caps-imex-channels");
}
