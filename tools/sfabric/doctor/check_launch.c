/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The settings that nodes depend on: the prolog, and the health check that publishes them. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "plugin/core/util/file.h"
#include "tools/sfabric/doctor/doctor.h"

#define WRAPPER SF_LIBEXECDIR "/health-check"
#define CHAIN_DIR SF_SYSCONFDIR "/slurm-fabric/health-check.d"
#define USUAL_INTERVAL 300
#define MAX_SCRIPT (1 << 20)

/* The SPANK prolog's usual time beyond ProbeTimeout, and the margin that we advise. */
#define PROLOG_EXTRA_SECONDS 60
#define PROLOG_MARGIN_SECONDS 30

/* Slurm turns Alloc on for the flags that need it. */
static bool runs_at_allocation(const struct sf_slurm_conf *settings)
{
    static const char *const flags[] = {"Alloc", "Contain", "X11", "ForceRequeueOnFail"};

    for (size_t i = 0; i < SF_COUNT(flags); i++)
        if (sf_slurm_conf_has(settings, SF_KEY_PROLOG_FLAGS, flags[i]))
            return true;
    return false;
}

static bool defers_batch(const struct sf_slurm_conf *settings)
{
    return sf_slurm_conf_has(settings, SF_KEY_PROLOG_FLAGS, "DeferBatch");
}

static bool runs_in_job(const struct sf_slurm_conf *settings)
{
    return sf_slurm_conf_has(settings, SF_KEY_PROLOG_FLAGS, "RunInJob");
}

/* RunInJob implies Contain, which the site may rely on, so that takes its place. */
static void refuse_run_in_job(struct sf_doctor *doctor)
{
    const char *flags = sf_slurm_conf_get(&doctor->file, SF_KEY_PROLOG_FLAGS);
    struct sf_text kept = {0};

    while (*flags) {
        int length = (int)strcspn(flags, ",");

        if (length && strncasecmp(flags, "RunInJob", strlen("RunInJob")) != 0)
            sf_text_printf(&kept, ",%.*s", length, flags);
        flags += length;
        flags += strspn(flags, ",");
    }
    if (!sf_slurm_conf_has(&doctor->file, SF_KEY_PROLOG_FLAGS, "Contain"))
        sf_text_puts(&kept, ",Contain");
    if (!defers_batch(&doctor->file))
        sf_text_puts(&kept, ",DeferBatch");
    sf_doctor_find(doctor, SF_FINDING_PROLOG_FLAGS,
                   "PrologFlags has RunInJob, under which Slurm skips the check of a job's nodes, "
                   "so no job with a request can run");
    sf_doctor_set(doctor, SF_KEY_PROLOG_FLAGS, "%s", kept.length ? kept.data + 1 : "");
    sf_text_free(&kept);
}

static void add_missing_flags(struct sf_doctor *doctor)
{
    const char *lack = "DeferBatch, so a script can start before its other nodes are checked";
    struct sf_text flags = {0};

    sf_text_puts(&flags, sf_slurm_conf_get(&doctor->file, SF_KEY_PROLOG_FLAGS));
    if (!runs_at_allocation(&doctor->file)) {
        lack = "Alloc, so the controller's verdict does not reach every node";
        sf_text_printf(&flags, "%s%s", flags.length ? "," : "", "Alloc");
    }
    if (!defers_batch(&doctor->file))
        sf_text_puts(&flags, ",DeferBatch");
    sf_doctor_find(doctor, SF_FINDING_PROLOG_FLAGS, "PrologFlags lacks %s", lack);
    sf_doctor_set(doctor, SF_KEY_PROLOG_FLAGS, "%s", sf_text_get(&flags));
    sf_text_free(&flags);
}

void sf_doctor_check_prolog(struct sf_doctor *doctor)
{
    if (runs_in_job(&doctor->file)) {
        refuse_run_in_job(doctor);
    } else if (!runs_at_allocation(&doctor->file) || !defers_batch(&doctor->file)) {
        add_missing_flags(doctor);
    } else if (doctor->live.known && (!runs_at_allocation(&doctor->live) ||
                                      !defers_batch(&doctor->live) || runs_in_job(&doctor->live))) {
        sf_doctor_find(doctor, SF_FINDING_PROLOG_FLAGS,
                       "the controller does not yet use the PrologFlags of slurm.conf; restart "
                       "slurmctld and every slurmd");
    }
}

/* From 25.05 PrologTimeout, if it is set, overrides PrologEpilogTimeout. */
static void check_prolog_timeout(struct sf_doctor *doctor)
{
    enum sf_slurm_key key = SF_KEY_PROLOG_EPILOG_TIMEOUT;
    int needed = doctor->conf->policy.probe_timeout + PROLOG_EXTRA_SECONDS;
    int allowed;

    if (*sf_slurm_conf_get(&doctor->file, SF_KEY_PROLOG_TIMEOUT))
        key = SF_KEY_PROLOG_TIMEOUT;
    if (!sf_text_to_int(sf_slurm_conf_get(&doctor->file, key), 0, needed, &allowed))
        return;
    sf_doctor_find(doctor, SF_FINDING_PROLOG_TIMEOUT,
                   "%s=%d, but the check of a node can need %d s (ProbeTimeout and %d more); it "
                   "is cut short, so a node that is only slow can cost a job its launch",
                   sf_slurm_key_name(key), allowed, needed, PROLOG_EXTRA_SECONDS);
    sf_doctor_set(doctor, key, "%d", needed + PROLOG_MARGIN_SECONDS);
}

static void check_requeue(struct sf_doctor *doctor)
{
    const struct sf_policy *policy = &doctor->conf->policy;

    if (strcmp(sf_slurm_conf_get(&doctor->file, SF_KEY_JOB_REQUEUE), "0") != 0 ||
        policy->on_fault != SF_ON_FAULT_REQUEUE)
        return;
    sf_doctor_find(doctor, SF_FINDING_JOB_REQUEUE,
                   "with JobRequeue=0, a job that meets a fault at its launch fails unless it was "
                   "submitted with --requeue; if that is meant, say OnFault=fail in " SF_CONF_NAME);
    sf_doctor_set(doctor, SF_KEY_JOB_REQUEUE, "1");
}

void sf_doctor_check_fault_handling(struct sf_doctor *doctor)
{
    if (!doctor->conf)
        return;
    check_prolog_timeout(doctor);
    check_requeue(doctor);
}

/* A site may call the wrapper, or the command itself, from a script of its own. */
static bool publishes(const char *program)
{
    static const char wrapper[] = "/slurm-fabric/health-check";
    size_t length;
    char *text = sf_file_read_regular(program, MAX_SCRIPT, &length, NULL);

    if (!text)
        return strstr(program, wrapper) != NULL;

    bool found = strstr(text, "check --publish") || strstr(text, wrapper);

    free(text);
    return found;
}

static bool has_interval(const struct sf_slurm_conf *settings)
{
    return strtol(sf_slurm_conf_get(settings, SF_KEY_HEALTH_INTERVAL), NULL, 10) > 0;
}

static void check_states(struct sf_doctor *doctor)
{
    const struct sf_slurm_conf *file = &doctor->file;
    const char *states = sf_slurm_conf_get(file, SF_KEY_HEALTH_STATES);
    bool cycle = sf_slurm_conf_has(file, SF_KEY_HEALTH_STATES, "CYCLE");
    bool all = sf_slurm_conf_has(file, SF_KEY_HEALTH_STATES, "IDLE") &&
               sf_slurm_conf_has(file, SF_KEY_HEALTH_STATES, "ALLOC") &&
               sf_slurm_conf_has(file, SF_KEY_HEALTH_STATES, "MIXED");

    if (all || !*states || !strcasecmp(states, "CYCLE") ||
        sf_slurm_conf_has(file, SF_KEY_HEALTH_STATES, "ANY"))
        return;
    sf_doctor_find(doctor, SF_FINDING_HEALTH_CHECK_STATES,
                   "with HealthCheckNodeState=%s, nodes in other states do not publish a fault or "
                   "its end until a launch meets it",
                   states);
    sf_doctor_set(doctor, SF_KEY_HEALTH_STATES, "ANY%s", cycle ? ",CYCLE" : "");
}

void sf_doctor_check_health(struct sf_doctor *doctor)
{
    const char *program = sf_slurm_conf_get(&doctor->file, SF_KEY_HEALTH_PROGRAM);

    if (!*program) {
        sf_doctor_find(
            doctor, SF_FINDING_HEALTH_CHECK_PROGRAM,
            "HealthCheckProgram is not set, so nodes do not publish their GPUs and ports");
        sf_doctor_set(doctor, SF_KEY_HEALTH_PROGRAM, WRAPPER);
    } else if (!publishes(program)) {
        sf_doctor_find(doctor, SF_FINDING_HEALTH_CHECK_PROGRAM,
                       "HealthCheckProgram does not publish the nodes' GPUs and ports. Ours does, "
                       "and goes on to run yours after this on each node: "
                       "mkdir -p " CHAIN_DIR " && ln -s %s " CHAIN_DIR "/",
                       program);
        sf_doctor_set(doctor, SF_KEY_HEALTH_PROGRAM, WRAPPER);
    }
    if (!has_interval(&doctor->file)) {
        sf_doctor_find(doctor, SF_FINDING_HEALTH_CHECK_INTERVAL,
                       "HealthCheckInterval is 0, so Slurm does not run the health check");
        sf_doctor_set(doctor, SF_KEY_HEALTH_INTERVAL, "%d", USUAL_INTERVAL);
    } else if (doctor->live.known && !has_interval(&doctor->live)) {
        sf_doctor_find(doctor, SF_FINDING_HEALTH_CHECK_INTERVAL,
                       "the controller does not yet use the HealthCheckInterval of slurm.conf; "
                       "restart slurmctld and every slurmd");
    }
    check_states(doctor);
}
