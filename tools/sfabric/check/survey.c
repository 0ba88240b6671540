/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/check/survey.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plugin/core/node/plan.h"
#include "plugin/core/node/sysfs.h"

#define MAX_GIDS 256

/* What the child leaves for its parent. */
struct shared {
    struct sf_survey survey;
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

static int look(struct sf_survey *survey, const struct sf_probe_source *source,
                const struct sf_conf *conf, struct sf_error *error)
{
    const char *root = sf_probe_root(source);

    if (sf_probe(&survey->facts, source, conf, error) < 0)
        return -1;
    if (!root)
        return 0;
    sf_survey_pci(survey, root);
    sf_survey_counters(survey, root);
    for (int i = 0; i < survey->facts.port_count; i++) {
        const struct sf_port *port = &survey->facts.ports[i];

        if (port->compute && port->layer == SF_LAYER_ROCE && lacks_routable_gid(root, port))
            survey->host.no_routable_gid |= sf_bit(i);
    }
    survey->host.imex_stopped = *survey->facts.domain && imex_stopped(root);
    return 0;
}

/* A child that is stuck must not hold the pipe through which our own caller waits for us. */
static void leave_output(void)
{
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
}

static enum sf_survey_result await(pid_t child, int pipe_end, int seconds, struct shared *shared,
                                   struct sf_error *error)
{
    struct pollfd waiting = {.fd = pipe_end, .events = POLLIN};
    int status = 0;
    int ready;

    do
        ready = poll(&waiting, 1, seconds > 0 ? seconds * 1000 : -1);
    while (ready < 0 && errno == EINTR);
    if (ready <= 0) {
        kill(child, SIGKILL);
        sf_error_set(error, "reading the GPUs and ports took more than %d s", seconds);
        return SF_SURVEY_TIMED_OUT;
    }
    if (shared->done)
        return SF_SURVEY_DONE;
    waitpid(child, &status, 0);
    if (WIFSIGNALED(status))
        sf_error_set(error, "the probe died of signal %d", WTERMSIG(status));
    else
        sf_error_set(error, "%s", shared->error.text);
    return SF_SURVEY_FAILED;
}

enum sf_survey_result sf_survey_take(struct sf_survey *survey, const struct sf_probe_source *source,
                                     const struct sf_conf *conf, int seconds,
                                     struct sf_error *error)
{
    enum sf_survey_result result = SF_SURVEY_FAILED;
    int ends[2];

    memset(survey, 0, sizeof(*survey));
    if (!sf_probe_is_live(source))
        return look(survey, source, conf, error) < 0 ? SF_SURVEY_FAILED : SF_SURVEY_DONE;

    struct shared *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    bool piped = shared != MAP_FAILED && pipe2(ends, O_CLOEXEC) == 0;
    pid_t child = piped ? fork() : -1;

    if (child == 0) {
        leave_output();
        shared->done = look(&shared->survey, source, conf, &shared->error) == 0;
        close(ends[1]);
        _exit(0);
    }
    if (child < 0)
        sf_error_set(error, "cannot start the probe: %s", strerror(errno));
    if (piped)
        close(ends[1]);
    if (child > 0)
        result = await(child, ends[0], seconds, shared, error);
    if (result == SF_SURVEY_DONE)
        *survey = shared->survey;
    if (piped)
        close(ends[0]);
    if (shared != MAP_FAILED)
        munmap(shared, sizeof(*shared));
    return result;
}

struct sf_finding sf_survey_finding(enum sf_survey_result result, const char *node,
                                    const struct sf_error *error)
{
    if (result == SF_SURVEY_TIMED_OUT)
        return sf_finding_make(SF_FINDING_PROBE_TIMEOUT,
                               "%s: %s, so a driver may be wedged; see dmesg, and whether "
                               "nvidia-smi and ibstat answer",
                               node, error->text);
    return sf_finding_make(SF_FINDING_PROBE_FAILED, "%s: %s; run sfabric probe there", node,
                           error->text);
}
