/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/check/input.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "plugin/core/env/env.h"
#include "tools/sfabric/check/script.h"
#include "tools/sfabric/util/site.h"

#define PUBLISH_TIME 10    /* seconds */
#define MAX_COMPONENTS 128 /* of a heterogeneous job; Slurm's limit */

static struct sf_launch *own_launch(void)
{
    const char *given = getenv("SLURM_JOB_ID");
    int job_id = 0;

    if (!given || !sf_text_to_int(given, 1, INT_MAX, &job_id))
        return NULL;

    struct sf_launch *launch = sf_launch_load((uint32_t)job_id, NULL);

    if (launch || !getenv("SLURM_HET_SIZE"))
        return launch;
    /* A heterogeneous step calls all its components by the first one's id. */
    for (int i = 1; i < MAX_COMPONENTS; i++) {
        launch = sf_launch_load((uint32_t)job_id + i, NULL);
        if (launch && launch->leader_id == (uint32_t)job_id)
            return launch;
        sf_launch_destroy(launch);
    }
    return NULL;
}

static int read_settings(struct sf_subject *subject, const char *path, struct sf_script *script,
                         struct sf_error *error)
{
    struct sf_settings ours = {0};

    sf_settings_read_environment(&subject->settings, environ);
    sf_env_forget(&subject->settings, &ours);
    sf_settings_free(&ours);
    if (path && sf_script_load(script, &subject->settings, path, error) < 0)
        return -1;
    sf_settings_read_confs(&subject->settings, getenv("HOME"), sf_probe_root(&subject->source));
    if (subject->settings.failed)
        return sf_fail(error, "%s: more than %d settings, or out of memory",
                       path ? path : "nccl.conf", SF_SETTINGS_MAX);
    return 0;
}

/* The health check must publish a wedged driver before its wrapper cuts it off. */
static int probe_timeout(const struct sf_conf *conf)
{
    const char *given = getenv("SFABRIC_TIME_LIMIT");
    int limit = 0;

    if (!given || !sf_text_to_int(given, 2, INT_MAX, &limit))
        return conf->policy.probe_timeout;
    return MIN(conf->policy.probe_timeout, MAX(limit - PUBLISH_TIME, limit / 2));
}

static int read_hardware(struct sf_subject *subject, struct sf_error *error)
{
    bool live = sf_probe_is_live(&subject->source);

    subject->result = sf_survey_take(&subject->survey, &subject->source, subject->conf,
                                     probe_timeout(subject->conf), error);
    SF_COPY(subject->node, live ? sf_site_node_name() : subject->survey.facts.host);
    if (subject->result == SF_SURVEY_DONE)
        return 0;
    if (!live)
        return -1;
    sf_findings_add(&subject->findings, sf_survey_finding(subject->result, subject->node, error));
    return 0;
}

/* A script is mostly checked on a login node, whose hardware says nothing of the job's. */
static void forget_login_node(struct sf_subject *subject)
{
    if (!sf_probe_is_live(&subject->source) || subject->survey.facts.gpu_count || subject->launch)
        return;
    sf_command_warn("%s has no GPU, so the script is not held against any hardware; use srun, "
                    "--root or --from for that",
                    subject->node);
    subject->survey = (struct sf_survey){0};
    *subject->node = '\0';
}

/* Outside a job, the request is `asked`, or else the script's, or else whatever the node has. */
static void make_plan(struct sf_subject *subject, const struct sf_request *asked,
                      const struct sf_script *script)
{
    const struct sf_facts *facts = &subject->survey.facts;
    const struct sf_launch *launch = subject->launch;

    if (launch) {
        sf_plan_init(&subject->plan, subject->node, facts, launch->verdict, launch->gpus);
        return;
    }
    if (!asked && script->has_request)
        asked = &script->request;
    subject->local = sf_plan_local_verdict(asked, &subject->conf->policy, script->one_node ? 1 : 2);
    sf_plan_init(&subject->plan, subject->node, facts, &subject->local, SF_ALL_GPUS);
}

static int fill(struct sf_subject *subject, const struct sf_args *args, bool in_job,
                struct sf_error *error)
{
    const char *asked = sf_args_get(args, "fabric");
    const char *path = sf_args_get(args, "script");
    struct sf_script script = {0};
    struct sf_request request;

    if (asked && sf_request_parse(&request, asked, error) < 0)
        return -1;
    if (sf_probe_source_parse(&subject->source, args, error) < 0)
        return -1;
    subject->conf = sf_site_conf(sf_args_get(args, "conf"), error);
    if (!subject->conf)
        return -1;
    if (read_settings(subject, path, &script, error) < 0 || read_hardware(subject, error) < 0)
        return -1;
    if (in_job && !asked && sf_probe_is_live(&subject->source))
        subject->launch = own_launch();
    if (path)
        forget_login_node(subject);
    make_plan(subject, asked ? &request : NULL, &script);
    if (script.gpus_per_task_line && subject->plan.request.nvlink)
        sf_check_add(&(struct sf_check){.plan = &subject->plan, .findings = &subject->findings},
                     sf_finding_make(SF_FINDING_GPUS_HIDDEN,
                                     "%s:%d: where device cgroups are on, --gpus-per-task hides "
                                     "each task's GPUs from the others, so NCCL cannot use NVLink; "
                                     "use --gpus-per-node, or add --gres-flags=allow-task-sharing",
                                     path, script.gpus_per_task_line));
    return 0;
}

struct sf_subject *sf_subject_create(const struct sf_args *args, bool in_job,
                                     struct sf_error *error)
{
    struct sf_subject *subject = calloc(1, sizeof(*subject));

    if (!subject) {
        sf_error_set(error, "out of memory");
        return NULL;
    }
    if (fill(subject, args, in_job, error) < 0) {
        sf_subject_destroy(subject);
        return NULL;
    }
    return subject;
}

void sf_subject_destroy(struct sf_subject *subject)
{
    if (!subject)
        return;
    sf_findings_free(&subject->findings);
    sf_settings_free(&subject->settings);
    sf_launch_destroy(subject->launch);
    sf_conf_destroy(subject->conf);
    free(subject);
}

void sf_subject_check(struct sf_subject *subject, unsigned stages)
{
    sf_check_run(&(struct sf_check){.plan = &subject->plan,
                                    .findings = &subject->findings,
                                    .host = &subject->survey.host,
                                    .declared = sf_conf_find_node(subject->conf, subject->node),
                                    .settings = &subject->settings,
                                    .root = sf_probe_root(&subject->source)},
                 stages);
}
