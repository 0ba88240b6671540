/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/check/hardware.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "plugin/core/node/plan.h"
#include "plugin/core/node/sysfs.h"
#include "plugin/core/util/child.h"

#define MAX_GIDS 256

/* In memory that is shared with the child process. */
struct probe_call {
    const struct sf_probe_source *source;
    const struct sf_conf *conf;
    struct sf_hardware hardware;
    struct sf_error error;
    bool done;
};

static bool lacks_routable_gid(const char *root, const struct sf_port *port)
{
    for (int i = 0; i < MAX_GIDS; i++) {
        enum sf_gid gid = sf_host_gid(root, port, i);

        if (gid == SF_GID_ROUTABLE || gid == SF_GID_UNKNOWN)
            return false;
    }
    return true;
}

/* Where process 1 is hidden or not captured, so is the daemon. */
static bool imex_stopped(const char *root)
{
    struct sf_sysfs_list processes = {0};
    bool running = false;
    char name[32];

    if (!sf_host_has_imex_driver(root) || !sf_sysfs_text(root, name, sizeof(name), "/proc/1/comm"))
        return false;
    sf_sysfs_list(root, &processes, "/proc");
    for (int i = 0; i < processes.count && !running; i++)
        running = isdigit((unsigned char)*processes.names[i]) &&
                  sf_sysfs_text(root, name, sizeof(name), "/proc/%s/comm", processes.names[i]) &&
                  strcmp(name, "nvidia-imex") == 0;
    sf_sysfs_list_free(&processes);
    return !running;
}

static int read_node(struct sf_hardware *hardware, const struct sf_probe_source *source,
                     const struct sf_conf *conf, struct sf_error *error)
{
    const char *root = sf_probe_root(source);

    if (sf_probe(&hardware->facts, source, conf, error) < 0)
        return -1;
    if (!root)
        return 0;
    sf_hardware_pci(hardware, root);
    sf_hardware_counters(hardware, root);
    for (int i = 0; i < hardware->facts.port_count; i++) {
        const struct sf_port *port = &hardware->facts.ports[i];

        if (port->compute && port->layer == SF_LAYER_ROCE && lacks_routable_gid(root, port))
            hardware->host.no_routable_gid |= sf_bit(i);
    }
    hardware->host.imex_stopped = *hardware->facts.domain && imex_stopped(root);
    return 0;
}

static int run_probe(void *argument)
{
    struct probe_call *call = argument;

    call->done = read_node(&call->hardware, call->source, call->conf, &call->error) == 0;
    return 0;
}

static enum sf_hardware_result run_in_child(struct probe_call *call, int seconds,
                                            struct sf_error *error)
{
    /* A child that is stuck must not hold the pipe through which our own caller waits for us. */
    const struct sf_child_options quiet = {.out = SF_CHILD_DISCARD, .err = SF_CHILD_DISCARD};
    int64_t deadline = SF_CHILD_NO_DEADLINE;
    struct sf_child child;

    if (sf_child_fork(&child, run_probe, call, &quiet) < 0) {
        sf_error_set(error, "cannot start the probe: %s", strerror(errno));
        return SF_HARDWARE_FAILED;
    }
    if (seconds > 0)
        deadline = sf_child_now() + seconds * INT64_C(1000);
    if (sf_child_read_all(&child, NULL, deadline) < 0) {
        sf_child_kill(&child);
        sf_error_set(error, "reading the GPUs and ports took more than %d s", seconds);
        return SF_HARDWARE_TIMED_OUT;
    }
    /* Its exit is not awaited: that is slow where a GPU driver is open. */
    if (call->done) {
        sf_child_release(&child);
        return SF_HARDWARE_DONE;
    }
    sf_child_wait(&child, SF_CHILD_NO_DEADLINE);
    if (child.signal)
        sf_error_set(error, "the probe died of signal %d", child.signal);
    else
        sf_error_set(error, "%s", call->error.text);
    return SF_HARDWARE_FAILED;
}

enum sf_hardware_result sf_hardware_examine(struct sf_hardware *hardware,
                                            const struct sf_probe_source *source,
                                            const struct sf_conf *conf, int seconds,
                                            struct sf_error *error)
{
    memset(hardware, 0, sizeof(*hardware));
    if (!sf_probe_is_live(source)) {
        if (read_node(hardware, source, conf, error) < 0)
            return SF_HARDWARE_FAILED;
        return SF_HARDWARE_DONE;
    }

    struct probe_call *call =
        mmap(NULL, sizeof(*call), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (call == MAP_FAILED) {
        sf_error_set(error, "cannot start the probe: %s", strerror(errno));
        return SF_HARDWARE_FAILED;
    }
    call->source = source;
    call->conf = conf;

    enum sf_hardware_result result = run_in_child(call, seconds, error);

    if (result == SF_HARDWARE_DONE)
        *hardware = call->hardware;
    munmap(call, sizeof(*call));
    return result;
}

struct sf_finding sf_hardware_finding(enum sf_hardware_result result, const char *node,
                                      const struct sf_error *error)
{
    if (result == SF_HARDWARE_TIMED_OUT)
        return sf_finding_make(SF_FINDING_PROBE_TIMEOUT,
                               "%s: %s, so a driver may be wedged; see dmesg, and whether "
                               "nvidia-smi and ibstat answer",
                               node, error->text);
    return sf_finding_make(SF_FINDING_PROBE_FAILED, "%s: %s; run sfabric probe there", node,
                           error->text);
}
