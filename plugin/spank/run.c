/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/spank/run.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <slurm/spank.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "plugin/core/text.h"

#define OUTPUT_LIMIT (256 << 10)

static pid_t start(char *const *arguments, int output)
{
    static const char *const passed[] = {"SLURM_CONF=", "SLURMD_NODENAME="};
    char *environment[SF_COUNT(passed) + 1] = {0};
    posix_spawn_file_actions_t actions;
    size_t count = 0;
    pid_t child = -1;

    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < SF_COUNT(passed) && count < SF_COUNT(passed); i++)
            if (strncmp(*variable, passed[i], strlen(passed[i])) == 0)
                environment[count++] = *variable;

    /* slurmstepd has closed its standard input, so the pipe may be descriptor 0. */
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    int failure = posix_spawn(&child, arguments[0], &actions, NULL, arguments, environment);

    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? -1 : child;
}

static long long milliseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* False if the time ran out before the pipe's end. */
static bool collect(int input, int seconds, struct sf_text *output)
{
    long long deadline = milliseconds() + seconds * 1000LL;
    struct pollfd waiting = {.fd = input, .events = POLLIN};
    char buffer[4096];

    for (long long left; (left = deadline - milliseconds()) > 0;) {
        if (poll(&waiting, 1, (int)left) <= 0)
            continue;

        ssize_t got = read(input, buffer, sizeof(buffer));

        if (got == 0 || (got < 0 && errno != EINTR))
            return true;
        if (got > 0 && output->length < OUTPUT_LIMIT)
            sf_text_append(output, buffer, (size_t)got);
    }
    return false;
}

int sf_spank_run(char *const *arguments, int seconds, struct sf_error *error)
{
    struct sf_text output = {0};
    int status = 0;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return sf_fail(error, "cannot make a pipe: %s", strerror(errno));

    pid_t child = start(arguments, ends[1]);

    if (child < 0)
        sf_error_set(error, "%s: cannot run: %s", arguments[0], strerror(errno));
    close(ends[1]);

    bool done = child > 0 && collect(ends[0], seconds, &output);

    close(ends[0]);
    for (char *rest = output.data, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            slurm_info("fabric: %s", line);
    sf_text_free(&output);
    if (child < 0)
        return -1;
    if (!done) {
        /* It may be stuck in the kernel, where no signal ends it, so it is not waited for. */
        kill(child, SIGKILL);
        return sf_fail(error, "%s did not end within %d s", arguments[0], seconds);
    }
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (WIFSIGNALED(status))
        return sf_fail(error, "%s died of signal %d", arguments[0], WTERMSIG(status));
    return 0;
}
