/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/launch/prolog.h"

#include <stdlib.h>
#include <unistd.h>

#include "plugin/core/check/check.h"
#include "plugin/core/check/launch.h"
#include "plugin/core/util/child.h"
#include "plugin/slurm/api_job.h"
#include "plugin/slurm/api_node.h"
#include "tools/sfabric/launch/health.h"
#include "tools/sfabric/launch/job.h"
#include "tools/sfabric/util/site.h"

/* Seconds, beyond the probe's limit, for another node to act on what it found. */
#define COMPONENT_GRACE 10

static void log_findings(const struct sf_launch *launch, struct sf_text *errors)
{
    for (int i = 0; i < launch->findings.count; i++) {
        const struct sf_finding *finding = &launch->findings.items[i];
        struct sf_text line = {0};

        sf_finding_format(finding, &line);
        if (finding->severity != SF_SEVERITY_NOTE)
            printf("job %u: %s\n", launch->job_id, sf_text_get(&line));
        if (finding->stops)
            sf_text_printf(errors, "%s\n", sf_text_get(&line));
        sf_text_free(&line);
    }
    fflush(stdout);
}

static void add_job_notes(struct sf_launch *launch, const struct sf_plan *plan)
{
    const struct sf_verdict *verdict = launch->verdict;

    if (!plan->group)
        sf_findings_add(&launch->findings,
                        sf_finding_make(SF_FINDING_NO_CONTROLLER,
                                        "this cluster runs without the controller's plugins: each "
                                        "node is checked and set up, but nothing promises that the "
                                        "nodes share a fabric, unit, NVLink domain, partition or "
                                        "set of rails, and a fault fails the job instead of "
                                        "moving it"));
    if (*verdict->fabric && verdict->reach == SF_REACH_ASSUMED)
        sf_findings_add(&launch->findings,
                        sf_finding_make(SF_FINDING_REACH_ASSUMED,
                                        "that the nodes of %s reach each other is assumed from "
                                        "their addresses, not observed; srun sfabric verify tests "
                                        "it",
                                        verdict->fabric));
}

/* The earlier run's output is gone, as Slurm truncates the file for each run. */
static void add_requeue_note(struct sf_launch *launch)
{
    int restarts = launch->verdict->restarts;
    struct sf_error fault;

    if (!restarts || !sf_job_last_fault(launch->leader_id, restarts, &fault))
        return;
    sf_findings_add(
        &launch->findings,
        sf_finding_make(SF_FINDING_REQUEUED, "this job was requeued after %s", fault.text));
    sf_launch_save(launch, NULL);
}

/* One look at the node. Fills the launch's facts, `plan` and `found`. */
static enum sf_hardware_result inspect(struct sf_launch *launch, struct sf_hardware *hardware,
                                       const struct sf_conf *conf, struct sf_plan *plan,
                                       struct sf_findings *found)
{
    const struct sf_probe_source source = {.quick = true};
    struct sf_error error;
    enum sf_hardware_result result =
        sf_hardware_examine(hardware, &source, conf, launch->verdict->policy.probe_timeout, &error);

    launch->facts = hardware->facts;
    sf_plan_init(plan, launch->node, &launch->facts, launch->verdict, launch->gpus);
    plan->whole_node = false;
    if (result == SF_HARDWARE_DONE)
        sf_check_run(&(struct sf_check){.plan = plan,
                                        .findings = found,
                                        .host = &hardware->host,
                                        .root = "",
                                        .declared = sf_conf_find_node(conf, launch->node)},
                     SF_STAGE_NODE);
    else
        sf_findings_add(found, sf_hardware_finding(result, launch->node, &error));
    return result;
}

/* Not the time of day, which often jumps just after a boot. */
static int64_t seconds_now(void)
{
    return sf_child_now() / 1000;
}

static void log_wait(const struct sf_launch *launch, const struct sf_findings *found)
{
    for (int i = 0; i < found->count; i++)
        if (found->items[i].stops)
            printf("job %u: waiting up to %d s, as the node has just booted: %s\n", launch->job_id,
                   launch->settle_time, found->items[i].message);
    fflush(stdout);
}

static enum sf_hardware_result check_node(struct sf_launch *launch, struct sf_hardware *hardware,
                                          const struct sf_conf *conf)
{
    int64_t settled = seconds_now() + launch->settle_time;
    struct sf_findings found = {0};
    struct sf_plan plan;
    enum sf_hardware_result result = inspect(launch, hardware, conf, &plan, &found);

    /* slurmd may well start before the links are up and the fabric manager is done. */
    for (bool first = true; seconds_now() < settled; first = false) {
        if (result != SF_HARDWARE_DONE || !found.stops)
            break;
        if (first)
            log_wait(launch, &found);
        sleep(1);
        sf_findings_free(&found);
        result = inspect(launch, hardware, conf, &plan, &found);
    }
    for (int i = 0; i < found.count; i++) {
        /* A fault in what this job was not promised is only worth knowing. */
        if (found.items[i].severity == SF_SEVERITY_ERROR && !found.items[i].stops)
            found.items[i].severity = SF_SEVERITY_WARNING;
        if (found.items[i].severity != SF_SEVERITY_NOTE)
            sf_findings_add(&launch->findings, found.items[i]);
    }
    launch->findings.stops |= found.stops;
    sf_findings_free(&found);
    if (launch->first)
        add_job_notes(launch, &plan);
    return result;
}

/* A broken fabric.conf on one node must not stop jobs whose policy came with their verdict. */
static struct sf_conf *load_conf(void)
{
    struct sf_error error;
    struct sf_conf *conf = sf_site_conf(NULL, &error);

    if (conf)
        return conf;
    sf_command_warn("%s", error.text);
    return sf_conf_parse("", 0, SF_CONF_NAME, NULL);
}

static void act_on_fault(const struct sf_launch *launch, const char *errors)
{
    bool drain = launch->verdict->policy.drain_on_fault;
    struct sf_error error;

    if (sf_site_connect(&error) < 0) {
        sf_command_error("%s", error.text);
        return;
    }
    if (drain && sf_api_drain_node(launch->node, errors, &error) < 0)
        sf_command_error("%s", error.text);
    if (launch->state == SF_LAUNCH_STOP && sf_api_stop_job(launch, errors, &error) < 0)
        sf_command_error("%s", error.text);
}

static enum sf_exit run(struct sf_launch *launch, struct sf_hardware *hardware,
                        const struct sf_conf *conf)
{
    const struct sf_policy *policy = &launch->verdict->policy;
    bool probed = launch->state == SF_LAUNCH_UNCHECKED;
    enum sf_hardware_result result = SF_HARDWARE_DONE;

    if (probed)
        result = check_node(launch, hardware, conf);

    bool fault = launch->findings.stops;
    bool enforced = fault && !policy->report_only;
    struct sf_text errors = {0};
    struct sf_error error;

    launch->state = SF_LAUNCH_GO;
    if (enforced && policy->on_fault != SF_ON_FAULT_WARN)
        launch->state = SF_LAUNCH_STOP;
    log_findings(launch, &errors);
    if (sf_launch_save(launch, &error) < 0) {
        sf_text_free(&errors);
        return sf_command_fail("%s", error.text);
    }

    /*
     * First, so that a requeued job is not placed here again. After a boot, the last health check
     * may have seen ports that were not up yet.
     */
    if (probed && (fault || launch->settle_time) &&
        sf_health_publish(hardware, result, launch->node, conf, policy, true, &error) < 0)
        sf_command_error("%s", error.text);
    if (enforced)
        act_on_fault(launch, sf_text_get(&errors));
    if (launch->state == SF_LAUNCH_GO && launch->first)
        add_requeue_note(launch);
    if (launch->state == SF_LAUNCH_GO && launch->first && launch->heterogeneous &&
        !policy->report_only)
        sf_job_await_components(launch->job_id,
                                SF_LAUNCH_BOOT_TIME + policy->probe_timeout + COMPONENT_GRACE);
    sf_text_free(&errors);
    return fault ? SF_EXIT_FINDING : SF_EXIT_GOOD;
}

enum sf_exit sf_prolog_run(uint32_t job_id)
{
    struct sf_error error;
    struct sf_launch *launch = sf_launch_load(job_id, &error);

    if (!launch)
        return sf_command_fail("%s", error.text);

    struct sf_hardware *hardware = malloc(sizeof(*hardware));
    struct sf_conf *conf = load_conf();
    enum sf_exit status;

    if (hardware && conf)
        status = run(launch, hardware, conf);
    else
        status = sf_command_fail("out of memory");
    sf_conf_destroy(conf);
    sf_launch_destroy(launch);
    free(hardware);
    return status;
}
