/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lines of text over a socket or from a pipe, and the clock that bounds every wait for one. */
#ifndef SF_CMD_VERIFY_LINK_H
#define SF_CMD_VERIFY_LINK_H

#include "plugin/core/util/base.h"

#define SF_LINK_SIZE 4096 /* a longer line arrives in pieces */

/* Starts as {.fd = FD}. `fd` is -1 once the other end has gone, which poll ignores. */
struct sf_link {
    int fd;
    size_t start;
    size_t end;
    char buffer[SF_LINK_SIZE];
};

/* Adds the newline. A failure shows when the link is next read. */
void sf_link_send(struct sf_link *link, const char *format, ...) SF_PRINTF(2, 3);
/* Reads once, after poll. False, with the link closed, at its end. */
bool sf_link_fill(struct sf_link *link);
/* The next whole line that has been read, defused and valid until the next fill; or NULL. */
char *sf_link_line(struct sf_link *link);
/* Waits for a line. NULL at the deadline or at the link's end. */
char *sf_link_wait(struct sf_link *link, double deadline);
void sf_link_close(struct sf_link *link);

/* If `line` starts with this word, what follows it; otherwise NULL. */
char *sf_link_verb(char *line, const char *verb);

/* Seconds, on the clock of deadlines. */
double sf_link_now(void);
/* The timeout for poll. */
int sf_link_ms_until(double deadline);

#endif
