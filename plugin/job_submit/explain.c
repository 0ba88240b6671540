/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reasoning that `sfabric explain` prints, from the controller's own records. */
#include <stdlib.h>
#include <string.h>

#include "plugin/core/place_explain.h"
#include "plugin/job_submit/admission.h"
#include "plugin/slurm/environ.h"

/* What is free now and later, without the nodes that are down or drained. */
static void explain_outlook(struct sf_case *trial, struct sf_text *text)
{
    struct sf_problem problem = trial->problem;
    struct sf_placement ideal = {0};

    sf_place_choose(&problem, &ideal);
    for (int i = 0; i < node_record_count; i++)
        trial->offers.empty[i].offered &= bit_test(avail_node_bitmap, i) != 0;
    problem.nominal = false;
    if (sf_offers_at(&trial->offers, time(NULL), false)) {
        struct sf_future future = sf_offers_future(&trial->offers);

        sf_explain_prospects(&problem, &ideal, &future, trial->offers.current, time(NULL), text);
    }
    sf_placement_free(&ideal);
}

static void explain_case(struct sf_case *trial, struct sf_text *text)
{
    struct sf_shape other;

    sf_text_printf(text, "partition %s: ", trial->partition->name);
    if (trial->origin == SF_ORIGIN_NONE) {
        sf_text_puts(text, "no request, so stock Slurm places the job\n");
        return;
    }
    if (trial->too_large) {
        sf_text_printf(text, "\n" SF_EXPLAIN_NEVER "%s", sf_text_get(&trial->notes));
        return;
    }
    sf_text_puts(text, "--fabric=");
    sf_request_format(&trial->asked.request, text);
    sf_text_printf(text, "%s for ", trial->origin == SF_ORIGIN_SITE ? " (the default there)" : "");
    sf_shape_format(&trial->job.shape, text);
    sf_text_printf(text, "\n%s", sf_text_get(&trial->notes));
    if (trial->outlook == SF_OUTLOOK_NEVER && trial->asked.request.reshape &&
        sf_judge_reshape(&trial->asked, &other)) {
        sf_text_puts(text, "a batch job is reshaped to ");
        sf_shape_format(&other, text);
        sf_text_puts(text, "\n");
        trial->problem = trial->asked;
        trial->problem.shape = other;
        sf_place_trim(&trial->problem, NULL);
        explain_outlook(trial, text);
    } else if (trial->outlook == SF_OUTLOOK_NEVER) {
        sf_text_puts(text, SF_EXPLAIN_NEVER);
        sf_judge_refusal(&trial->asked, trial->partition->name, text);
        sf_text_puts(text, "nodes, as they should be:\n");
        sf_judge_survey(&trial->problem, text);
    } else if (trial->outlook == SF_OUTLOOK_YES || trial->outlook == SF_OUTLOOK_MAYBE) {
        explain_outlook(trial, text);
    } else {
        sf_text_puts(text, SF_EXPLAIN_NEVER "the partition has no nodes for this job, even without "
                                            "--fabric\n");
    }
}

void sf_explain_submission(const struct sf_subject *subject, struct sf_text *text)
{
    const part_record_t *partitions[SF_MAX_PARTITIONS];
    int count = sf_subject_partitions(subject, partitions);
    struct sf_budget budget = sf_budget_make(node_record_count);
    struct sf_case trial;

    if (subject->view->conf->policy.report_only)
        sf_text_puts(text, "this site only reports (Mode=report), so stock Slurm places the job\n");
    if (subject->view->map_problem)
        sf_text_printf(text, "there is no map: %s\n", subject->view->map_problem);
    for (int i = 0; i < count; i++) {
        if (sf_budget_spent(&budget)) {
            sf_text_printf(text, "partition %s, and any after it: ask about it by itself\n",
                           partitions[i] ? partitions[i]->name : "?");
            break;
        }
        sf_case_open(&trial, subject, partitions[i], &budget);
        if (trial.partition)
            explain_case(&trial, text);
        else
            sf_text_puts(text, SF_EXPLAIN_NEVER "no such partition\n");
        sf_case_close(&trial);
    }
}

static const job_record_t *find_by_id(const char *id)
{
    char *end;
    uint32_t number = (uint32_t)strtoul(id, &end, 10);

    if (*end == '_')
        return find_job_array_rec(number, (uint32_t)strtoul(end + 1, NULL, 10));
    return find_job_record(*end == '+' ? number + (uint32_t)strtoul(end + 1, NULL, 10) : number);
}

static void explain_started(const job_record_t *record, struct sf_text *text)
{
    const char *stored =
        sf_environ_get(record->spank_job_env, record->spank_job_env_size, SF_VERDICT_VARIABLE);
    struct sf_verdict *verdict = stored ? sf_verdict_parse(stored, NULL) : NULL;

    if (verdict)
        sf_explain_verdict(verdict, text);
    else if (record->nodes && *record->nodes)
        sf_text_puts(text, "it was promised nothing, so stock Slurm placed it\n");
    sf_verdict_destroy(verdict);
}

void sf_explain_job(const struct sf_view *view, const char *id, uint32_t uid, struct sf_text *text)
{
    const job_record_t *record = find_by_id(id);

    if (record && !sf_slurm_layout_matches(record)) {
        sf_text_puts(text, "the plugins do not match this slurmctld; see its log\n");
        return;
    }
    if (!record || ((slurm_conf.private_data & PRIVATE_DATA_JOBS) && record->user_id != uid &&
                    uid != 0 && uid != slurm_conf.slurm_user_id)) {
        sf_text_puts(text, "there is no such job\n");
        return;
    }
    sf_text_printf(text, "job %u is %s", record->job_id, job_state_string(record->job_state));
    if (IS_JOB_PENDING(record) && record->details) {
        const struct sf_subject subject = {view, NULL, record};

        sf_text_printf(text, "; Slurm's reason is %s\n", sf_slurm_reason(record));
        sf_explain_submission(&subject, text);
    } else {
        sf_text_printf(text, "%s%.200s\n", record->nodes && *record->nodes ? " on " : "",
                       record->nodes ? record->nodes : "");
        explain_started(record, text);
    }
}
