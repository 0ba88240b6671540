/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The start of a step. slurmstepd reads the prolog's record as root, while /run is still the
 * host's. All that the job's environment can steer happens in the task, with the user's rights.
 */
#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <slurm/slurm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "plugin/core/check/check.h"
#include "plugin/core/env/env.h"
#include "plugin/spank/print_once.h"
#include "plugin/spank/spank.h"

#define VERDICT_KEY 1 /* for sf_print_once; the keys of findings are checksums */

static struct {
    uint32_t job_id;
    uint32_t id;
    uint32_t nodes;
    uint32_t node_index;
    uint32_t local_tasks;
    bool is_script; /* the batch script or salloc's shell, which may yet change its settings */
    bool report_only;
    bool promised;
    char option[SF_REQUEST_MAX + 2];
    bool has_option;
    struct sf_launch *launch;
    struct sf_plan plan;
    struct sf_findings findings; /* that hold for the whole step */
} step;

/* With --export=NONE, Slurm 22.05 does not pass the option to the batch step. */
static void find_option(spank_t spank)
{
    const char *given = sf_spank_option();

    if (given)
        step.has_option = SF_COPY(step.option, given);
    else if (step.is_script)
        step.has_option = spank_getenv(spank, "SLURM_SPANK_" SF_REQUEST_VARIABLE, step.option,
                                       sizeof(step.option)) == ESPANK_SUCCESS;
}

/* Whether the controller says that this job has a promise. The variable may be another job's. */
static bool job_has_promise(spank_t spank)
{
    uint32_t array_id = 0;
    char value[16];

    if (spank_getenv(spank, SF_PROMISED_VARIABLE, value, sizeof(value)) != ESPANK_SUCCESS)
        return false;
    spank_get_item(spank, S_JOB_ARRAY_ID, &array_id);

    unsigned long id = strtoul(value, NULL, 10);

    return id && (id == step.job_id || id == array_id);
}

static bool variable_is(spank_t spank, const char *name, const char *expected)
{
    char value[16];

    return spank_getenv(spank, name, value, sizeof(value)) == ESPANK_SUCCESS &&
           strcmp(value, expected) == 0;
}

/* Whether the step's option asks for anything that its job could use. */
static bool step_has_request(spank_t spank)
{
    struct sf_request request;

    if (!step.has_option)
        return false;
    if (sf_request_parse(&request, step.option, NULL) < 0)
        return true;
    if (variable_is(spank, "SLURM_JOB_NUM_NODES", "1")) {
        sf_request_drop_network(&request);
        if (variable_is(spank, "SLURM_GPUS_ON_NODE", "1"))
            sf_request_drop_nvlink(&request);
    }
    return !request.automatic && !sf_request_is_none(&request);
}

/* The prolog has left no record that can be read. `problem` says why, unless there is just none. */
static void check_without_record(spank_t spank, const char *problem)
{
    struct sf_finding finding;

    if (!problem && !step.promised && !step_has_request(spank))
        return;
    if (problem)
        finding = sf_finding_make(SF_FINDING_UNCHECKED, "%s", problem);
    else if (sf_spank_prolog_is_skipped())
        finding = sf_finding_make(SF_FINDING_UNCHECKED,
                                  "the job cannot be checked, because Slurm runs no SPANK prolog "
                                  "with PrologFlags=RunInJob; ask an admin to remove that flag");
    else if (step.promised)
        finding = sf_finding_make(SF_FINDING_UNCHECKED,
                                  "the prolog has left no record of this job in " SF_LAUNCH_DIR
                                  "; slurmd's log says why");
    else
        finding = sf_finding_make(SF_FINDING_STEP_REQUEST,
                                  "this step asks for --fabric=%s, but its job was started "
                                  "without a request; give the option to sbatch or salloc",
                                  step.option);
    sf_findings_add(&step.findings, finding);
    /* The controller promises nothing under Mode=report, so a promise outranks this node's file. */
    if (step.promised)
        return;

    struct sf_conf *conf = sf_spank_conf(NULL);

    step.report_only = conf && conf->policy.report_only;
    sf_conf_destroy(conf);
}

void sf_spank_step_init(spank_t spank)
{
    struct sf_error error;

    if (spank_get_item(spank, S_JOB_ID, &step.job_id) != ESPANK_SUCCESS ||
        spank_get_item(spank, S_JOB_STEPID, &step.id) != ESPANK_SUCCESS ||
        step.id == SLURM_EXTERN_CONT)
        return;
    spank_get_item(spank, S_JOB_NNODES, &step.nodes);
    spank_get_item(spank, S_JOB_NODEID, &step.node_index);
    spank_get_item(spank, S_JOB_LOCAL_TASK_COUNT, &step.local_tasks);
    step.is_script = step.id == SLURM_BATCH_SCRIPT || step.id == SLURM_INTERACTIVE_STEP;
    step.promised = job_has_promise(spank);
    find_option(spank);

    struct sf_launch *launch = sf_launch_load(step.job_id, &error);

    step.launch = launch;
    if (launch) {
        step.report_only = launch->verdict->policy.report_only;
        sf_plan_init(&step.plan, launch->node, &launch->facts, launch->verdict, launch->gpus);
        step.plan.whole_node = false;
    } else if (errno != ENOENT && errno != ENOTDIR) {
        check_without_record(spank, error.text);
    } else {
        check_without_record(spank, NULL);
    }
    if (launch)
        sf_print_once_open(step.job_id);
    else if (step.findings.count)
        sf_print_once_open(0);
}

/* One write, so that the lines of several nodes do not mix. */
static void tell_user(const char *line)
{
    if (!step.report_only)
        dprintf(STDERR_FILENO, "fabric: %s\n", line);
}

/*
 * Prints a finding once per job and node, and logs it unless it is `logged` already. Returns
 * whether this task was the one to do so.
 */
static bool report(const struct sf_finding *finding, bool stopping, bool logged)
{
    struct sf_text line = {0};

    sf_finding_format(finding, &line);

    uint64_t key = sf_env_checksum(sf_text_get(&line));

    /* Each step that is stopped must say why, even if an earlier step has printed the same. */
    if (stopping)
        key += step.id + 1ULL;

    bool first = sf_print_once(key);

    if (first)
        tell_user(sf_text_get(&line));
    if (first && !logged)
        slurm_info("fabric: job %u: %s", step.job_id, sf_text_get(&line));
    sf_text_free(&line);
    return first;
}

static void report_launch(const struct sf_launch *launch)
{
    struct sf_text line = {0};

    if (launch->state == SF_LAUNCH_UNCHECKED)
        sf_findings_add(&step.findings,
                        sf_finding_make(SF_FINDING_UNCHECKED,
                                        "%s: the prolog's check did not finish; slurmd's log says "
                                        "why",
                                        launch->node));
    if (launch->state == SF_LAUNCH_GO && launch->first && step.plan.group &&
        !sf_request_is_none(&launch->verdict->request) && sf_print_once(VERDICT_KEY)) {
        sf_verdict_describe(launch->verdict, &line);
        tell_user(sf_text_get(&line));
        sf_text_free(&line);
    }
    for (int i = 0; i < launch->findings.count; i++)
        report(&launch->findings.items[i], launch->state == SF_LAUNCH_STOP, true);
}

/* Compares the step's own option with the job's. False if the step wants nothing from us. */
static bool take_step_request(const struct sf_settings *settings)
{
    struct sf_request request;
    struct sf_error why;

    if (!step.has_option || strcmp(step.option, step.launch->option) == 0)
        return true;
    if (sf_request_parse(&request, step.option, &why) < 0) {
        sf_findings_add(&step.findings, sf_finding_make(SF_FINDING_STEP_REQUEST, "%s", why.text));
        return false;
    }
    if (!sf_check_step(&step.plan, &request, sf_settings_get(settings, "SLURM_STEP_NODELIST"),
                       &why))
        sf_findings_add(&step.findings,
                        sf_finding_make(SF_FINDING_STEP_REQUEST,
                                        "this step asks for --fabric=%s, but its job %s; ask "
                                        "sbatch or salloc for that",
                                        step.option, why.text));
    step.plan.request.env_off = request.env_off;
    return !sf_request_is_none(&request);
}

/* After this hook Slurm applies the submitting shell's soft limit, unless its variable is gone. */
static void raise_memlock(spank_t spank)
{
    struct rlimit limit;

    if (!step.plan.rail_count || getrlimit(RLIMIT_MEMLOCK, &limit) < 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        spank_unsetenv(spank, "SLURM_RLIMIT_MEMLOCK");
}

static void set_environment(spank_t spank, const struct sf_settings *settings)
{
    struct sf_settings wanted = {0};

    sf_env_compute(&step.plan, (int)step.nodes, settings, &wanted, NULL);
    sf_env_stamp(&wanted);
    for (int i = 0; i < wanted.count; i++)
        if (spank_setenv(spank, wanted.items[i].name, wanted.items[i].value, 1) != ESPANK_SUCCESS)
            wanted.failed = true;
    if (wanted.failed)
        sf_findings_add(&step.findings,
                        sf_finding_make(SF_FINDING_UNCHECKED, "%s: cannot set the environment",
                                        step.plan.node));
    sf_settings_free(&wanted);
}

/* NULL if the user has none. */
static const char *find_home(const struct sf_settings *settings)
{
    const char *home = sf_settings_get(settings, "HOME");

    if (home)
        return home;

    const struct passwd *user = getpwuid(getuid());

    return user ? user->pw_dir : NULL;
}

/* A script may start ranks anywhere in the job. Only srun counts all of a heterogeneous step. */
static uint32_t count_step_nodes(const struct sf_settings *settings)
{
    const char *all_nodes = sf_settings_get(settings, "SLURM_STEP_NUM_NODES");
    int count;

    if (step.is_script)
        return (uint32_t)step.launch->verdict->node_count;
    if (all_nodes && sf_text_to_int(all_nodes, (int)step.nodes, SF_MAX_NODES, &count))
        return (uint32_t)count;
    return step.nodes;
}

static void prepare_task(spank_t spank, struct sf_settings *settings)
{
    unsigned stages = SF_STAGE_SETTINGS;
    int local_id = 0;

    step.nodes = count_step_nodes(settings);
    sf_settings_read_confs(settings, find_home(settings), "");
    if (!step.report_only && !step.plan.request.env_off) {
        raise_memlock(spank);
        set_environment(spank, settings);
    }
    /* One task per node tries the devices; if it must stop, it ends the whole step. */
    spank_get_item(spank, S_TASK_ID, &local_id);
    if (local_id == 0)
        stages |= SF_STAGE_TASK;
    sf_check_run(&(struct sf_check){.plan = &step.plan,
                                    .findings = &step.findings,
                                    .settings = settings,
                                    .root = "",
                                    .local_tasks = (int)step.local_tasks},
                 stages);
}

static bool stops_step(const struct sf_finding *finding)
{
    enum sf_breaks breaks = finding->kind->breaks;

    if (!finding->stops || step.report_only)
        return false;
    if (breaks == SF_BREAKS_ALL)
        return true;
    if (!step.launch || step.is_script)
        return false;
    if (step.launch->verdict->policy.on_fault == SF_ON_FAULT_WARN)
        return false;
    return step.nodes > 1 || finding->kind == &sf_finding_kinds[SF_FINDING_P2P_DISABLED];
}

/* The tasks of other nodes would wait for ours for ever, so one of ours ends the step. */
static _Noreturn void stop_task(bool end_step)
{
    const char *conf = getenv("SLURM_CONF");
    char variable[PATH_MAX];
    char *environment[] = {NULL, NULL}; /* the rest is slurmd's own */
    char name[32];

    if (conf) {
        snprintf(variable, sizeof(variable), "SLURM_CONF=%s", conf);
        environment[0] = variable;
    }
    snprintf(name, sizeof(name), "%u.%u", step.job_id, step.id);
    if (end_step && !step.is_script && step.nodes > 1)
        execle(SF_SPANK_COMMAND, "sfabric", "check", "--end-step", name, NULL, environment);
    _exit(1);
}

/* Returns only if the task may run. */
static void report_and_stop_if_needed(void)
{
    bool stop = step.launch && step.launch->state == SF_LAUNCH_STOP && !step.report_only;
    bool end_step = false;

    for (int i = 0; i < step.findings.count; i++) {
        const struct sf_finding *finding = &step.findings.items[i];
        bool stopping = stops_step(finding);

        if (stopping)
            stop = true;
        if (finding->severity == SF_SEVERITY_NOTE)
            continue;
        /* The first node prints what all nodes find alike. */
        if (!finding->own && step.node_index != 0)
            continue;

        bool printed = report(finding, stopping, false);

        if (printed && stopping && finding->own)
            end_step = true;
    }
    if (stop)
        stop_task(end_step);
}

static void forget_earlier_step(spank_t spank, struct sf_settings *settings)
{
    struct sf_settings stale = {0};

    sf_env_forget(settings, &stale);
    for (int i = 0; i < stale.count; i++)
        spank_unsetenv(spank, stale.items[i].name);
    sf_settings_free(&stale);
}

void sf_spank_task_init(spank_t spank)
{
    const struct sf_launch *launch = step.launch;
    struct sf_settings settings = {0};
    char **environment = NULL;
    char first[2];

    /* A job that was submitted from inside another inherits what we set for that one. */
    if (!step.promised)
        spank_unsetenv(spank, SF_PROMISED_VARIABLE);
    if (!launch && !step.findings.count &&
        spank_getenv(spank, SF_ENV_VARIABLES, first, sizeof(first)) == ESPANK_ENV_NOEXIST)
        return;
    spank_get_item(spank, S_JOB_ENV, &environment);
    sf_settings_read_environment(&settings, environment);
    forget_earlier_step(spank, &settings);
    if (launch)
        report_launch(launch);
    if (launch && launch->state == SF_LAUNCH_GO && take_step_request(&settings) &&
        !sf_request_is_none(&launch->verdict->request))
        prepare_task(spank, &settings);
    sf_settings_free(&settings);
    report_and_stop_if_needed();
}
