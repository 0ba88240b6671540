/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/verify/step.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tools/sfabric/util/site.h"

/* Below the kernel's ephemeral range. A port may be taken, so a step has several to try. */
#define FIRST_PORT 20000
#define PORT_RANGE 10000
#define PORT_CHOICES 8

#define ATTEMPT_SECONDS 2
#define SEND_SECONDS 30
#define NAME_PATIENCE_SECONDS 3

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value ? value : "";
}

static void read_promise(struct sf_step *step)
{
    int nodes;
    int gpus;

    if (sf_text_to_int(variable("SLURM_FABRIC_NODES"), 1, SF_MAX_NODES, &nodes) &&
        sf_text_to_int(variable("SLURM_FABRIC_GPUS_PER_NODE"), 1, SF_MAX_GPUS, &gpus) &&
        sf_text_to_int(variable("SLURM_FABRIC_EXPECTED_GBS"), 1, INT_MAX, &step->promised_gbs))
        step->promised_gpus = nodes * gpus;
}

int sf_step_read(struct sf_step *step, struct sf_error *error)
{
    int id;
    int local;

    read_promise(step);
    step->tasks = 1;
    step->first_on_node = true;
    /* The batch and interactive steps have no number, or one above INT_MAX. */
    if (!sf_text_to_int(variable("SLURM_STEP_ID"), 0, INT_MAX, &id))
        return sf_hostlist_expand(&step->nodes, sf_site_node_name(), error);
    if (sf_hostlist_expand(&step->nodes, variable("SLURM_STEP_NODELIST"), error) < 0 ||
        !sf_text_to_int(variable("SLURM_STEP_NUM_TASKS"), 1, INT_MAX, &step->tasks) ||
        !sf_text_to_int(variable("SLURM_NODEID"), 0, step->nodes.count - 1, &step->node) ||
        !sf_text_to_int(variable("SLURM_LOCALID"), 0, INT_MAX, &local))
        return sf_fail(error,
                       "SLURM_STEP_ID is set, but SLURM_STEP_NODELIST, SLURM_STEP_NUM_TASKS, "
                       "SLURM_NODEID and SLURM_LOCALID do not describe a step; start this "
                       "command directly with srun");
    /* The components of a heterogeneous step each count their nodes from 0. */
    for (int i = 0; i < step->nodes.count; i++)
        if (strcmp(step->nodes.names[i], variable("SLURMD_NODENAME")) == 0)
            step->node = i;
    step->first_on_node = local == 0;
    snprintf(step->token, sizeof(step->token), "sfabric-verify-1/%u/%.20s.%d", (unsigned)getuid(),
             variable("SLURM_JOB_ID"), id);
    return 0;
}

static int port_choices(const struct sf_step *step)
{
    if (step->port)
        return 1;
    return PORT_CHOICES;
}

static int port_of(const struct sf_step *step, int choice)
{
    uint32_t hash = 0;

    if (step->port)
        return step->port;
    for (const char *at = step->token; *at; at++)
        hash = hash * 131 + (unsigned char)*at;
    return FIRST_PORT + (int)(hash * PORT_CHOICES % PORT_RANGE) + choice;
}

/* The send timeout bounds connect too. */
static void tune(int fd, int seconds)
{
    struct timeval limit = {.tv_sec = seconds};
    int on = 1;

    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}

static int listen_on(const void *address, socklen_t length)
{
    int fd = socket(((const struct sockaddr *)address)->sa_family,
                    SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int on = 1;
    int off = 0;

    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
    if (bind(fd, (const struct sockaddr *)address, length) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int reason = errno;

    close(fd);
    errno = reason;
    return -1;
}

/* A step of one node needs only loopback. Others take IPv6 with IPv4 if they can. */
static int listen_on_port(const struct sf_step *step, int port)
{
    struct sockaddr_in6 both = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};

    if (step->nodes.count == 1) {
        four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        return listen_on(&four, sizeof(four));
    }

    int fd = listen_on(&both, sizeof(both));

    if (fd >= 0)
        return fd;
    four.sin_addr.s_addr = htonl(INADDR_ANY);
    return listen_on(&four, sizeof(four));
}

int sf_step_listen(const struct sf_step *step, struct sf_error *error)
{
    for (int choice = 0; choice < port_choices(step); choice++) {
        int fd = listen_on_port(step, port_of(step, choice));

        if (fd >= 0)
            return fd;
    }
    return sf_fail(error, "cannot listen on port %d of %s: %s; choose another with --port",
                   port_of(step, 0), step->nodes.names[0], strerror(errno));
}

int sf_step_accept(const struct sf_step *step, int listener)
{
    struct sf_channel channel = {.fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)};

    if (channel.fd >= 0) {
        tune(channel.fd, SEND_SECONDS);
        sf_channel_send(&channel, "%s", step->token);
    }
    return channel.fd;
}

/* The leader speaks first, so nothing is ever sent to another service that has the port. */
static bool try_address(const struct sf_step *step, const struct addrinfo *address,
                        struct sf_channel *channel, struct sf_error *why)
{
    *channel = (struct sf_channel){.fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    if (channel->fd >= 0)
        tune(channel->fd, ATTEMPT_SECONDS);
    if (channel->fd < 0 || connect(channel->fd, address->ai_addr, address->ai_addrlen) < 0) {
        sf_error_set(why, "%s", strerror(errno == EINPROGRESS ? ETIMEDOUT : errno));
    } else {
        const char *greeting = sf_channel_wait(channel, sf_channel_now() + ATTEMPT_SECONDS);

        if (greeting && strcmp(greeting, step->token) == 0) {
            tune(channel->fd, SEND_SECONDS);
            return true;
        }
        sf_error_set(why, "another program answers there");
    }
    sf_channel_close(channel);
    return false;
}

static bool try_addresses(const struct sf_step *step, struct addrinfo *addresses,
                          struct sf_channel *channel, struct sf_error *why)
{
    for (int choice = 0; choice < port_choices(step); choice++) {
        for (struct addrinfo *at = addresses; at; at = at->ai_next) {
            if (sf_channel_now() >= step->deadline)
                return false;
            if (at->ai_family == AF_INET6)
                ((struct sockaddr_in6 *)at->ai_addr)->sin6_port = htons(port_of(step, choice));
            else
                ((struct sockaddr_in *)at->ai_addr)->sin_port = htons(port_of(step, choice));
            if (try_address(step, at, channel, why))
                return true;
        }
    }
    return false;
}

static bool try_host(const struct sf_step *step, const char *host, struct sf_channel *channel,
                     struct sf_error *why)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *addresses;
    int status = getaddrinfo(host, NULL, &hints, &addresses);

    if (status != 0) {
        sf_error_set(why, "%s", gai_strerror(status));
        return false;
    }

    bool found = try_addresses(step, addresses, channel, why);

    freeaddrinfo(addresses);
    return found;
}

/* The node's NodeAddr, which the caller frees; NULL if Slurm cannot be asked. */
static char *slurm_address(char *node)
{
    node_info_msg_t *info = NULL;
    char *address = NULL;

    if (sf_site_connect(NULL) < 0 || slurm_load_node_single(&info, node, SHOW_ALL) != SLURM_SUCCESS)
        return NULL;
    if (info->record_count && info->node_array[0].node_addr)
        address = strdup(info->node_array[0].node_addr);
    slurm_free_node_info_msg(info);
    return address;
}

int sf_step_connect(const struct sf_step *step, struct sf_channel *channel, struct sf_error *error)
{
    const char *host = step->node == 0 ? "127.0.0.1" : step->nodes.names[0];
    double ask_at = sf_channel_now() + fmin(NAME_PATIENCE_SECONDS, step->timeout / 4.0);
    struct sf_error why = {"no time was left"};
    char *address = NULL;

    while (sf_channel_now() < step->deadline) {
        if ((address && try_host(step, address, channel, &why)) ||
            try_host(step, host, channel, &why)) {
            free(address);
            return 0;
        }
        /* Where the name serves, thousands of tasks need not ask the controller. */
        if (step->node != 0 && !address && sf_channel_now() >= ask_at) {
            address = slurm_address(step->nodes.names[0]);
            ask_at = INFINITY;
        } else {
            poll(NULL, 0, 100);
        }
    }
    free(address);
    return sf_fail(error,
                   "%s: cannot reach the step's first task at port %d of %s within %d s: %s. "
                   "If a firewall is in the way, name an open port with --port",
                   step->nodes.names[step->node], port_of(step, 0), step->nodes.names[0],
                   step->timeout, why.text);
}
