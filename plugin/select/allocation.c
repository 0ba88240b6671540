/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The start of a job: a last check of what it gets, and the verdict for its nodes. */
#include "plugin/select/allocation.h"

#include <stdlib.h>

#include "plugin/core/place_verdict.h"
#include "plugin/select/trial.h"
#include "plugin/slurm/environ.h"
#include "plugin/slurm/gres.h"

/* The caller frees allocation->nodes, which holds the GPUs too. */
static bool read_selection(const job_record_t *record, struct sf_allocation *allocation)
{
    const job_resources_t *resources = record->job_resrcs;
    size_t room =
        resources && resources->node_bitmap ? (size_t)bit_set_count(resources->node_bitmap) : 0;
    int *nodes = room ? calloc(2 * room, sizeof(int)) : NULL;

    *allocation = (struct sf_allocation){nodes};
    if (!nodes)
        return false;

    uint32_t *gpus = (uint32_t *)(nodes + room);

    allocation->gpus = gpus;
    SF_EACH_BIT (i, resources->node_bitmap) {
        struct sf_node_gpus all;
        bool known;

        if (sf_slurm_whole_nodes(record)) {
            sf_gres_read_node(node_record_table_ptr[i], "", &all);
            gpus[allocation->count] = all.typed;
        } else {
            gpus[allocation->count] = sf_gres_selected(record, i, &known);
        }
        nodes[allocation->count++] = i;
    }
    return true;
}

static bool keeps(const struct sf_problem *problem, const job_record_t *record,
                  struct sf_allocation *allocation, struct sf_error *why)
{
    if (!read_selection(record, allocation))
        sf_error_set(why, "no nodes are selected");
    else if (!sf_slurm_layout_matches(record))
        sf_error_set(why, "the plugin does not match this slurmctld");
    else
        return sf_allocation_keeps(problem, allocation, why);
    return false;
}

bool sf_selection_keeps(const struct sf_problem *problem, const job_record_t *record,
                        struct sf_error *why)
{
    struct sf_allocation allocation;
    bool kept = keeps(problem, record, &allocation, why);

    free((void *)allocation.nodes);
    return kept;
}

static bool write_verdict(const struct sf_view *view, const struct sf_problem *problem,
                          const struct sf_allocation *allocation, job_record_t *record)
{
    struct sf_verdict *verdict = sf_allocation_verdict(problem, allocation);
    struct sf_text line = {0};

    if (!verdict)
        return false;
    verdict->restarts = record->restart_cnt;
    verdict->node_count = sf_het_count_nodes(record, allocation->count);
    verdict->policy = view->conf->policy;

    char *text = sf_verdict_format(verdict);

    sf_verdict_describe(verdict, &line);
    verdict->policy = (struct sf_policy){0}; /* its strings are the configuration's */
    sf_verdict_destroy(verdict);
    if (text)
        sf_environ_set(&record->spank_job_env, &record->spank_job_env_size, SF_VERDICT_VARIABLE,
                       text);
    if (view->conf->policy.report_only)
        info("fabric: report: JobId=%u keeps its request: %s", record->job_id, sf_text_get(&line));
    else
        sf_job_comment(record, sf_text_get(&line));
    sf_text_free(&line);
    free(text);
    return text != NULL;
}

/* Returns whether the job may start. */
static bool judge(const struct sf_view *view, job_record_t *record)
{
    bool report = view->conf && view->conf->policy.report_only;
    struct sf_allocation allocation = {0};
    struct sf_error why = {"out of memory"};
    struct sf_problem problem;
    struct sf_job job;
    enum sf_origin origin = sf_trial_pose(view, record, &job, &problem);

    if (origin == SF_ORIGIN_NONE) {
        sf_job_comment(record, NULL);
        return true;
    }
    if (report)
        sf_environ_set(&record->spank_job_env, &record->spank_job_env_size, SF_REPORT_VARIABLE,
                       "1");
    if (origin == SF_ORIGIN_BAD || !view->conf)
        return report;
    problem.scope = sf_het_running_scope(&problem, record);

    bool kept = keeps(&problem, record, &allocation, &why) &&
                write_verdict(view, &problem, &allocation, record);

    if (!kept && report)
        info("fabric: report: JobId=%u does not keep its request: %s", record->job_id, why.text);
    else if (!kept)
        error("fabric: JobId=%u is not started: %s", record->job_id, why.text);
    free((void *)allocation.nodes);
    return kept || report;
}

int sf_select_job_begin(job_record_t *record)
{
    /* With no verdict written, each node's prolog stops a job that has a request. */
    if (!sf_slurm_layout_matches(record))
        return sf_stock_job_begin(record);
    sf_environ_strip(record->spank_job_env, &record->spank_job_env_size, SF_DEFAULT_VARIABLE);
    if (!record->details || !record->part_ptr || !record->details->min_nodes ||
        !sf_job_may_request(record->spank_job_env, record->spank_job_env_size))
        return sf_stock_job_begin(record);

    bool allowed = judge(sf_view_acquire(SF_VIEW_AS_TESTED), record);

    sf_view_release();
    errno = allowed ? errno : ESLURM_NODES_BUSY;
    return allowed ? sf_stock_job_begin(record) : SLURM_ERROR;
}

/* Nodes merged in from another job were never tested against this one's promise. */
bool sf_select_may_expand(job_record_t *record)
{
    char **entries = sf_slurm_layout_matches(record) ? record->spank_job_env : NULL;
    uint32_t count = entries ? record->spank_job_env_size : 0;

    return !sf_environ_get(entries, count, SF_VERDICT_VARIABLE) ||
           sf_environ_get(entries, count, SF_REPORT_VARIABLE);
}
