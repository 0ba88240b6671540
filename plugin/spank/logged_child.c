/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/spank/logged_child.h"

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

#define MAX_LINES 512

static pid_t spawn(char *const *arguments, int output)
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

long long sf_logged_child_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* The parent's part of a start. `pid` is -1, with errno set, if that failed. */
static int adopt(struct sf_logged_child *child, const char *name, pid_t pid, const int ends[2],
                 struct sf_error *error)
{
    *child = (struct sf_logged_child){.name = name, .pid = pid, .pipe = ends[0]};
    if (pid < 0) {
        sf_error_set(error, "%s: cannot run: %s", name, strerror(errno));
        close(ends[0]);
    }
    close(ends[1]);
    return pid < 0 ? -1 : 0;
}

int sf_logged_child_spawn(struct sf_logged_child *child, char *const *arguments,
                          struct sf_error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return sf_fail(error, "cannot make a pipe: %s", strerror(errno));
    return adopt(child, arguments[0], spawn(arguments, ends[1]), ends, error);
}

int sf_logged_child_fork(struct sf_logged_child *child, const char *name,
                         void (*function)(const void *), const void *argument,
                         struct sf_error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return sf_fail(error, "cannot make a pipe: %s", strerror(errno));
    fflush(NULL);

    pid_t pid = fork();

    if (pid != 0)
        return adopt(child, name, pid, ends, error);
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    if (ends[1] > STDERR_FILENO)
        close(ends[1]);
    function(argument);
    fflush(stdout);
    _exit(0);
}

static void log_line(struct sf_logged_child *child)
{
    if (!child->length)
        return;
    child->line[child->length] = '\0';
    child->length = 0;
    if (child->lines++ < MAX_LINES)
        slurm_info("fabric: %s", child->line);
}

static void take_output(struct sf_logged_child *child, const char *bytes, ssize_t count)
{
    for (ssize_t i = 0; i < count; i++) {
        if (bytes[i] == '\n')
            log_line(child);
        else if (child->length < sizeof(child->line) - 1)
            child->line[child->length++] = bytes[i];
    }
}

bool sf_logged_child_wait(struct sf_logged_child *child, long long deadline)
{
    struct pollfd waiting = {.fd = child->pipe, .events = POLLIN};
    char buffer[4096];

    while (!child->ended) {
        long long left = deadline - sf_logged_child_now();

        if (left <= 0)
            return false;
        if (poll(&waiting, 1, (int)left) <= 0)
            continue;

        ssize_t got = read(child->pipe, buffer, sizeof(buffer));

        child->ended = got == 0 || (got < 0 && errno != EINTR);
        take_output(child, buffer, got);
    }
    return true;
}

int sf_logged_child_finish(struct sf_logged_child *child, struct sf_error *outcome)
{
    int status = 0;

    close(child->pipe);
    log_line(child);
    if (!child->ended) {
        /* It may be stuck in the kernel, where no signal ends it, so it is not waited for. */
        kill(child->pid, SIGKILL);
        return sf_fail(outcome, "%s did not end in time", child->name);
    }
    while (waitpid(child->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    if (WIFSIGNALED(status))
        return sf_fail(outcome, "%s died of signal %d", child->name, WTERMSIG(status));
    sf_error_set(outcome, "%s ended with status %d%s%s", child->name, WEXITSTATUS(status),
                 child->lines ? ": " : "", child->line);
    return WEXITSTATUS(status);
}
