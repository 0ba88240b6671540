/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/verify/channel.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "plugin/core/util/text.h"

void sf_link_send(struct sf_link *link, const char *format, ...)
{
    char line[SF_LINK_SIZE - 1];
    va_list args;

    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    sf_text_sanitize(line, false);
    size_t length = strlen(line);

    line[length++] = '\n';
    for (size_t sent = 0; link->fd >= 0 && sent < length;) {
        ssize_t count = send(link->fd, line + sent, length - sent, MSG_NOSIGNAL);

        if (count >= 0) {
            sent += count;
        } else if (errno != EINTR) {
            shutdown(link->fd, SHUT_RDWR);
            return;
        }
    }
}

bool sf_link_fill(struct sf_link *link)
{
    link->end -= link->start;
    memmove(link->buffer, link->buffer + link->start, link->end);
    link->start = 0;

    ssize_t count = read(link->fd, link->buffer + link->end, SF_LINK_SIZE - 1 - link->end);

    if (count > 0)
        link->end += count;
    else if (count == 0 || (errno != EINTR && errno != EAGAIN))
        sf_link_close(link);
    return link->fd >= 0;
}

char *sf_link_line(struct sf_link *link)
{
    char *line = link->buffer + link->start;
    size_t length = link->end - link->start;
    char *newline = memchr(line, '\n', length);

    if (newline)
        length = newline - line;
    else if (length < SF_LINK_SIZE - 1)
        return NULL;
    link->start += length + (newline != NULL);
    line[length] = '\0';
    sf_text_sanitize(line, false);
    return line;
}

char *sf_link_wait(struct sf_link *link, double deadline)
{
    char *line;

    while (!(line = sf_link_line(link)) && link->fd >= 0 && sf_link_now() < deadline) {
        struct pollfd wait = {link->fd, POLLIN, 0};

        if (poll(&wait, 1, sf_link_ms_until(deadline)) > 0)
            sf_link_fill(link);
    }
    return line;
}

void sf_link_close(struct sf_link *link)
{
    if (link->fd >= 0)
        close(link->fd);
    link->fd = -1;
}

char *sf_link_verb(char *line, const char *verb)
{
    size_t length = strlen(verb);

    if (strncmp(line, verb, length) != 0 || (line[length] && line[length] != ' '))
        return NULL;
    return line + length + (line[length] == ' ');
}

double sf_link_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int sf_link_ms_until(double deadline)
{
    return (int)fmin(fmax(ceil((deadline - sf_link_now()) * 1000), 0), 60000);
}
