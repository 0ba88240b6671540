/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Heterogeneous jobs. Slurm tests and starts their components one by one, in order, so the first
 * finds a fabric with room for all of them and the others follow it there.
 */
#include "plugin/select/het.h"

#include "plugin/core/format/verdict.h"
#include "plugin/select/het_plan.h"
#include "plugin/slurm/environ.h"

#define REMEMBERED 64

/* Where first components were last planned. The cache's lock guards it. */
static struct memory {
    uint32_t het_job_id;
    unsigned generation;
    struct sf_scope scope;
} remembered[REMEMBERED];

int sf_het_count_nodes(const job_record_t *record, int own)
{
    job_record_t *components[SF_MAX_COMPONENTS];

    for (int i = sf_slurm_components(record, components); i--;)
        if (components[i] != record)
            own += (int)(IS_JOB_RUNNING(components[i]) ? components[i]->node_cnt
                                                       : components[i]->details->min_nodes);
    return own;
}

struct sf_scope sf_het_running_scope(const struct sf_problem *problem, const job_record_t *record)
{
    job_record_t *components[SF_MAX_COMPONENTS];
    int count = sf_slurm_components(record, components);

    for (int i = 0; i < count; i++) {
        const job_record_t *other = components[i];
        int node =
            IS_JOB_RUNNING(other) && other->node_bitmap ? (int)bit_ffs(other->node_bitmap) : -1;

        if (other != record && node >= 0 && node < problem->cluster->node_count &&
            sf_environ_get(other->spank_job_env, other->spank_job_env_size, SF_VERDICT_VARIABLE))
            return sf_het_scope_of(&problem->request, &problem->cluster->nodes[node]);
    }
    return (struct sf_scope){0};
}

/* The nodes that a later component names are not this one's to take. */
static void spare_named_nodes(struct sf_job_test *test, job_record_t **components, int count)
{
    for (int c = 0; c < count; c++) {
        bitstr_t *named = components[c]->details->req_node_bitmap;

        if (components[c] == test->call->job || !named)
            continue;
        SF_EACH_BIT (i, named)
            if (i < node_record_count)
                test->offers.empty[i].offered &= test->offers.empty[i].required;
    }
}

bool sf_het_bound(struct sf_job_test *test)
{
    job_record_t *record = test->call->job;
    struct memory *memory = &remembered[record->het_job_id % REMEMBERED];
    struct sf_scope *scope = &test->problem.scope;
    job_record_t *records[SF_MAX_COMPONENTS];
    int count = sf_slurm_components(record, records);

    spare_named_nodes(test, records, count);
    *scope = sf_het_running_scope(&test->problem, record);
    if (scope->level != SF_SCOPE_ANYWHERE || !count || sf_request_is_none(&test->problem.request))
        return true;

    bool leads = true;

    for (int i = 0; i < count && records[i] != record; i++) {
        struct sf_request request;

        leads &= sf_job_request(records[i]->spank_job_env, records[i]->spank_job_env_size,
                                test->cache->conf, records[i]->part_ptr, &request,
                                NULL) == SF_ORIGIN_NONE;
    }
    if (!leads && test->call->mode == SELECT_MODE_WILL_RUN &&
        memory->het_job_id == record->het_job_id && memory->generation == test->cache->generation) {
        *scope = memory->scope;
        return true;
    }

    bool found = sf_het_plan(test, records, count, scope);

    *memory = (struct memory){found ? record->het_job_id : 0, test->cache->generation, *scope};
    return found;
}
