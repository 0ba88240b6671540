/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/check/prolog.h"

#include <stdlib.h>

#include "plugin/core/check.h"
#include "plugin/core/launch.h"
#include "tools/sfabric/check/health.h"
#include "tools/sfabric/check/job.h"
#include "tools/sfabric/site.h"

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
    struct sf_error history;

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
    /* The earlier run's output is gone, as Slurm truncates the file for each run. */
    if (verdict->restarts && sf_job_last_fault(launch->leader_id, verdict->restarts, &history))
        sf_findings_add(
            &launch->findings,
            sf_finding_make(SF_FINDING_REQUEUED, "this job was requeued after %s", history.text));
}

static enum sf_survey_result check_node(struct sf_launch *launch, struct sf_survey *survey,
                                        const struct sf_conf *conf)
{
    const struct sf_probe_source source = {.quick = true};
    struct sf_findings found = {0};
    struct sf_error error;
    struct sf_plan plan;
    enum sf_survey_result result =
        sf_survey_take(survey, &source, conf, launch->verdict->policy.probe_timeout, &error);

    launch->facts = survey->facts;
    sf_plan_init(&plan, launch->node, &launch->facts, launch->verdict, launch->gpus);
    plan.whole_node = false;
    if (result == SF_SURVEY_DONE)
        sf_check_run(&(struct sf_check){.plan = &plan,
                                        .findings = &found,
                                        .host = &survey->host,
                                        .declared = sf_conf_find_node(conf, launch->node)},
                     SF_STAGE_NODE);
    else
        sf_findings_add(&found, sf_survey_finding(result, launch->node, &error));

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

static enum sf_exit run(struct sf_launch *launch, struct sf_survey *survey,
                        const struct sf_conf *conf)
{
    const struct sf_policy *policy = &launch->verdict->policy;
    bool probed = launch->state == SF_LAUNCH_UNCHECKED;
    enum sf_survey_result result = probed ? check_node(launch, survey, conf) : SF_SURVEY_DONE;
    bool fault = launch->findings.stops;
    bool stop = fault && !policy->report_only && policy->on_fault != SF_ON_FAULT_WARN;
    struct sf_text errors = {0};
    struct sf_error error;

    launch->state = stop ? SF_LAUNCH_STOP : SF_LAUNCH_GO;
    log_findings(launch, &errors);
    if (sf_launch_save(launch, &error) < 0)
        sf_command_error("%s", error.text);

    /* First, so that a requeued job is not placed here again. */
    if (fault && probed &&
        sf_health_publish(survey, result, launch->node, conf, policy, &error) < 0)
        sf_command_error("%s", error.text);
    if (fault && policy->drain_on_fault && !policy->report_only &&
        sf_job_drain_node(launch->node, sf_text_get(&errors), &error) < 0)
        sf_command_error("%s", error.text);
    if (stop && sf_job_stop(launch->leader_id, launch->verdict, sf_text_get(&errors), &error) < 0)
        sf_command_error("%s", error.text);
    if (!stop && launch->first && launch->heterogeneous && !policy->report_only)
        sf_job_await_components(launch->job_id, policy->probe_timeout + COMPONENT_GRACE);
    sf_text_free(&errors);
    return fault ? SF_EXIT_FINDING : SF_EXIT_GOOD;
}

enum sf_exit sf_prolog_run(uint32_t job_id)
{
    struct sf_error error;
    struct sf_launch *launch = sf_launch_load(job_id, &error);
    struct sf_survey *survey = malloc(sizeof(*survey));
    struct sf_conf *conf = load_conf();
    enum sf_exit status = SF_EXIT_USAGE;

    if (launch && survey && conf) {
        status = run(launch, survey, conf);
    } else {
        /* Its tasks would find no record, and take the job for one without a request. */
        struct sf_finding finding =
            sf_finding_make(SF_FINDING_UNCHECKED, "%s: the job cannot be checked: %s",
                            sf_site_node_name(), launch ? "out of memory" : error.text);
        struct sf_text line = {0};

        sf_finding_format(&finding, &line);
        printf("job %u: %s\n", job_id, sf_text_get(&line));
        if (sf_job_stop(job_id, NULL, sf_text_get(&line), &error) < 0)
            sf_command_error("%s", error.text);
        sf_text_free(&line);
    }
    sf_conf_destroy(conf);
    sf_launch_destroy(launch);
    free(survey);
    return status;
}
