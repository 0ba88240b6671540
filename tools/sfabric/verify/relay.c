/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The process that watches over a worker. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/sfabric/verify/log.h"
#include "tools/sfabric/verify/worker.h"

/* Tasks start a little apart, and the leader should be the one to give up and say why. */
#define GRACE_SECONDS 10

struct relay {
    const struct sf_step *step;
    struct sf_channel *leader;
    struct sf_channel worker;
    struct sf_channel output; /* the worker's standard output and error */
    pid_t pid;
    char last_output[256];
};

static int start_worker(struct relay *relay, struct sf_error *error)
{
    int control[2];
    int output[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) < 0 ||
        pipe2(output, O_CLOEXEC) < 0 || (relay->pid = fork()) < 0)
        return sf_fail(error, "cannot start a process for NCCL: %s", strerror(errno));
    if (relay->pid == 0) {
        struct sf_channel channel = {.fd = control[1]};

        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(relay->leader->fd);
        close(control[0]);
        dup2(output[1], STDOUT_FILENO);
        dup2(output[1], STDERR_FILENO);
        setvbuf(stdout, NULL, _IOLBF, 0);
        sf_worker_serve(relay->step, &channel);
        _exit(0);
    }
    close(control[1]);
    close(output[1]);
    relay->worker.fd = control[0];
    relay->output.fd = output[0];
    return 0;
}

static void relay_output(struct relay *relay)
{
    struct pollfd ready = {relay->output.fd, POLLIN, 0};

    while (sf_channel_now() < relay->step->deadline + GRACE_SECONDS) {
        if (poll(&ready, 1, 0) <= 0 || !sf_channel_fill(&relay->output))
            return;
        for (const char *line; (line = sf_channel_line(&relay->output));) {
            if (relay->step->verbose && *line)
                fprintf(stderr, "%s\n", line);
            if (sf_log_wants(line))
                sf_channel_send(relay->leader, "log %s", line);
            else if (*line && !strstr(line, "NCCL INFO"))
                SF_COPY(relay->last_output, line);
        }
    }
}

static void report_death(struct relay *relay)
{
    const char *colon = relay->last_output[0] ? ": " : "";
    int status = 0;

    kill(relay->pid, SIGKILL);
    waitpid(relay->pid, &status, 0);
    relay->pid = 0;
    if (WIFSIGNALED(status))
        sf_channel_send(relay->leader, "fail the process that ran NCCL died (%s)%s%s",
                        strsignal(WTERMSIG(status)), colon, relay->last_output);
    else
        sf_channel_send(relay->leader, "fail the process that ran NCCL ended with status %d%s%s",
                        WEXITSTATUS(status), colon, relay->last_output);
}

static void relay_answers(struct relay *relay)
{
    bool alive = sf_channel_fill(&relay->worker);

    /* What NCCL printed before an answer must reach the leader before it. */
    relay_output(relay);
    for (const char *line; (line = sf_channel_line(&relay->worker));)
        sf_channel_send(relay->leader, "%s", line);
    if (!alive)
        report_death(relay);
}

/* True when the leader has ended the run. */
static bool relay_requests(struct relay *relay)
{
    for (char *line; (line = sf_channel_line(relay->leader));) {
        if (sf_channel_verb(line, "end"))
            return true;
        sf_channel_send(&relay->worker, "%s", line);
    }
    return false;
}

int sf_worker_relay(const struct sf_step *step, struct sf_channel *leader, struct sf_error *error)
{
    struct relay relay = {.step = step, .leader = leader};
    double deadline = step->deadline + GRACE_SECONDS;
    bool ended = false;

    if (start_worker(&relay, error) < 0)
        return -1;
    sf_channel_send(leader, "hello %s %d", step->token, step->node);
    for (;;) {
        ended = relay_requests(&relay);
        if (ended || leader->fd < 0 || sf_channel_now() >= deadline)
            break;

        struct pollfd fds[] = {
            {relay.output.fd, POLLIN, 0}, {relay.worker.fd, POLLIN, 0}, {leader->fd, POLLIN, 0}};

        poll(fds, SF_COUNT(fds), sf_channel_ms_until(deadline));
        if (fds[0].revents)
            relay_output(&relay);
        if (fds[1].revents)
            relay_answers(&relay);
        if (fds[2].revents)
            sf_channel_fill(leader);
    }
    /* No wait: a worker inside a wedged driver would never end. */
    if (relay.pid > 0)
        kill(relay.pid, SIGKILL);
    sf_channel_close(&relay.worker);
    sf_channel_close(&relay.output);
    if (!ended)
        return sf_fail(error, "%s: lost the step's first task, on %s",
                       step->nodes.names[step->node], step->nodes.names[0]);
    return 0;
}
