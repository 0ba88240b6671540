/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Heterogeneous jobs. Slurm tests and starts their components one by one, in order, so the first
 * finds a fabric with room for all of them and the others follow it there.
 */
#include <stdlib.h>

#include "plugin/core/verdict.h"
#include "plugin/select/trial.h"
#include "plugin/slurm/environ.h"

#define MAX_COMPONENTS 128 /* Slurm's own limit */
#define REMEMBERED 64

struct component {
    struct sf_job job;
    struct sf_problem problem;
    struct sf_offers offers;
};

struct plan {
    struct sf_trial *trial;
    struct component *components;
    int count;
    int nodes; /* that they need at least */
    bool failed;
};

/* Where first components were last planned. The view's lock guards it. */
static struct memory {
    uint32_t het_job_id;
    unsigned generation;
    struct sf_scope scope;
} remembered[REMEMBERED];

/* What a node's place bounds for the other components of a job with this request. */
static struct sf_scope scope_of(const struct sf_request *request, const struct sf_node *node)
{
    if (!request->network)
        return (struct sf_scope){.domain = request->nvlink ? node->domain + 1 : 0};
    return (struct sf_scope){node->fabric + 1, request->within >= SF_WITHIN_POD ? node->pod + 1 : 0,
                             request->within == SF_WITHIN_UNIT ? node->unit + 1 : 0};
}

/* Lists the job's components in order, and returns how many. */
static int list_components(const job_record_t *record, job_record_t *components[MAX_COMPONENTS])
{
    job_record_t *leader = record->het_job_id ? find_job_record(record->het_job_id) : NULL;
    int count = 0;

    /* By their ids, as "12-14": Slurm may call us while it holds the lock of het_job_list. */
    for (char *ids = leader ? leader->het_job_id_set : NULL; ids && *ids; ids += *ids != '\0') {
        unsigned long id = strtoul(ids, &ids, 10);
        unsigned long last = *ids == '-' ? strtoul(ids + 1, &ids, 10) : id;

        for (; id <= last && count < MAX_COMPONENTS; id++) {
            job_record_t *next = find_job_record((uint32_t)id);

            if (next && next->het_job_id == record->het_job_id && next->details && next->part_ptr)
                components[count++] = next;
        }
    }
    return count;
}

int sf_het_count_nodes(const job_record_t *record, int own)
{
    job_record_t *components[MAX_COMPONENTS];

    for (int i = list_components(record, components); i--;)
        if (components[i] != record)
            own += (int)(IS_JOB_RUNNING(components[i]) ? components[i]->node_cnt
                                                       : components[i]->details->min_nodes);
    return own;
}

struct sf_scope sf_het_running_scope(const struct sf_problem *problem, const job_record_t *record)
{
    job_record_t *components[MAX_COMPONENTS];
    int count = list_components(record, components);

    for (int i = 0; i < count; i++) {
        const job_record_t *other = components[i];
        int node =
            IS_JOB_RUNNING(other) && other->node_bitmap ? (int)bit_ffs(other->node_bitmap) : -1;

        if (other != record && node >= 0 && node < problem->cluster->node_count &&
            sf_environ_get(other->spank_job_env, other->spank_job_env_size, SF_VERDICT_VARIABLE))
            return scope_of(&problem->request, &problem->cluster->nodes[node]);
    }
    return (struct sf_scope){0};
}

static void add_component(struct plan *plan, job_record_t *record)
{
    const struct sf_call *call = plan->trial->call;
    struct component *component = &plan->components[plan->count];
    enum sf_origin origin =
        sf_trial_pose(plan->trial->view, record, &component->job, &component->problem);
    bitstr_t *required = NULL;
    bitstr_t *nodes = NULL;

    if (origin == SF_ORIGIN_NONE || sf_request_is_none(&component->problem.request))
        return;
    if (origin != SF_ORIGIN_BAD)
        nodes = sf_offers_candidates(&component->job, record->part_ptr, &required);
    if (nodes && record == call->job) {
        bit_copybits(nodes, call->nodes);
    } else if (nodes) {
        bit_and(nodes, avail_node_bitmap);
        sf_slurm_apply_reservations(record, nodes);
    }
    plan->count++;
    plan->nodes += component->problem.shape.min_nodes;
    plan->failed |=
        !nodes ||
        !sf_offers_init(&component->offers, &component->job, record->part_ptr, nodes, required) ||
        !sf_offers_read_holdings(&component->offers, call->preemptable);
    component->problem.offers = component->offers.current;
    FREE_NULL_BITMAP(nodes);
    FREE_NULL_BITMAP(required);
}

/* Places the components one after another, as Slurm will, on nodes of their own. */
static bool fits(struct plan *plan, struct sf_scope scope, time_t when)
{
    bool *taken = calloc((size_t)node_record_count + 1, sizeof(bool));
    bool found = taken != NULL;

    for (int c = 0; c < plan->count && found; c++) {
        struct component *component = &plan->components[c];
        struct sf_future future = sf_offers_future(&component->offers);
        struct sf_placement placement;

        sf_future_offers(&future, node_record_count, when, true, component->offers.current);
        for (int i = 0; i < node_record_count; i++) {
            component->offers.current[i].offered &= !taken[i];
            for (int later = c + 1; later < plan->count; later++)
                component->offers.current[i].offered &=
                    !plan->components[later].offers.empty[i].required;
        }
        component->problem.scope = scope;
        found = sf_place_choose(&component->problem, &placement) > 0;
        for (int i = 0; i < placement.node_count; i++)
            taken[placement.nodes[i]] = true;
        sf_placement_free(&placement);
    }
    free(taken);
    return found;
}

struct candidate {
    struct sf_scope scope;
    int free_nodes;
};

static int by_free_nodes(const void *a, const void *b)
{
    return ((const struct candidate *)a)->free_nodes - ((const struct candidate *)b)->free_nodes;
}

/* The scope with the fewest free nodes that holds the whole job at that time. */
static bool find_scope(struct plan *plan, time_t when, struct sf_scope *found)
{
    const struct sf_cluster *cluster = plan->trial->view->cluster;
    size_t room = (size_t)cluster->unit_count + (size_t)cluster->domain_count + 1;
    struct candidate *candidates = calloc(room, sizeof(*candidates));
    bool done = false;

    for (int c = 0; c < plan->count; c++) {
        struct sf_future future = sf_offers_future(&plan->components[c].offers);

        sf_future_offers(&future, node_record_count, when, true,
                         plan->components[c].offers.current);
    }
    for (int i = 0; candidates && i < cluster->node_count; i++) {
        struct sf_scope scope = scope_of(&plan->trial->problem.request, &cluster->nodes[i]);
        int slot = scope.unit ? scope.unit : scope.pod ? scope.pod : scope.fabric + scope.domain;
        bool usable = false;

        for (int c = 0; c < plan->count && slot && !usable; c++) {
            const struct sf_offer *offer = &plan->components[c].offers.current[i];

            usable = offer->offered && offer->cpus &&
                     (offer->gpus || !offer->gpu_count ||
                      sf_shape_one_gpu(&plan->components[c].problem.shape));
        }
        candidates[slot].scope = scope;
        candidates[slot].free_nodes += usable;
    }
    if (candidates)
        qsort(candidates, room, sizeof(*candidates), by_free_nodes);
    for (size_t i = 0; candidates && i < room && !done; i++) {
        done = candidates[i].free_nodes >= plan->nodes && fits(plan, candidates[i].scope, when);
        *found = done ? candidates[i].scope : *found;
    }
    free(candidates);
    return done;
}

/* The scope that has room first. Room only grows with time, so the time is found by bisection. */
static bool find_first_scope(struct plan *plan, struct sf_scope *found)
{
    time_t early = plan->trial->now, late = early;

    if (find_scope(plan, early, found))
        return true;

    char comment[100];

    snprintf(comment, sizeof(comment), "needs %d nodes for its %d components together in one %s",
             plan->nodes, plan->count,
             plan->trial->problem.request.network ? "fabric" : "NVLink domain");
    sf_job_comment(plan->trial->call->job, comment);
    for (int c = 0; c < plan->count; c++)
        for (int i = 0; i < plan->components[c].offers.holding_count; i++)
            if (plan->components[c].offers.holdings[i].end > late)
                late = plan->components[c].offers.holdings[i].end;
    if (plan->trial->call->mode == SELECT_MODE_RUN_NOW || !find_scope(plan, late, found))
        return false;
    while (late - early > 1) {
        time_t middle = early + (late - early) / 2;

        if (find_scope(plan, middle, found))
            late = middle;
        else
            early = middle;
    }
    return true;
}

/* The nodes that a later component names are not this one's to take. */
static void spare_named_nodes(struct sf_trial *trial, job_record_t **components, int count)
{
    for (int c = 0; c < count; c++) {
        bitstr_t *named = components[c]->details->req_node_bitmap;

        if (components[c] == trial->call->job || !named)
            continue;
        SF_EACH_BIT (i, named)
            if (i < node_record_count)
                trial->offers.empty[i].offered &= trial->offers.empty[i].required;
    }
}

bool sf_het_bound(struct sf_trial *trial)
{
    job_record_t *record = trial->call->job;
    struct memory *memory = &remembered[record->het_job_id % REMEMBERED];
    struct sf_scope *scope = &trial->problem.scope;
    job_record_t *records[MAX_COMPONENTS];
    int count = list_components(record, records);

    spare_named_nodes(trial, records, count);
    *scope = sf_het_running_scope(&trial->problem, record);
    if (scope->fabric || scope->domain || !count || sf_request_is_none(&trial->problem.request))
        return true;

    bool leads = true;

    for (int i = 0; i < count && records[i] != record; i++) {
        struct sf_request request;

        leads &= sf_job_request(records[i]->spank_job_env, records[i]->spank_job_env_size,
                                trial->view->conf, records[i]->part_ptr, &request,
                                NULL) == SF_ORIGIN_NONE;
    }
    if (!leads && trial->call->mode == SELECT_MODE_WILL_RUN &&
        memory->het_job_id == record->het_job_id && memory->generation == trial->view->generation) {
        *scope = memory->scope;
        return true;
    }

    struct plan plan = {trial, calloc((unsigned)count, sizeof(struct component))};

    plan.failed = !plan.components;
    for (int i = 0; i < count && !plan.failed; i++)
        add_component(&plan, records[i]);

    bool found = !plan.failed && find_first_scope(&plan, scope);

    *memory = (struct memory){found ? record->het_job_id : 0, trial->view->generation, *scope};
    for (int i = 0; i < plan.count; i++)
        sf_offers_free(&plan.components[i].offers);
    free(plan.components);
    return found;
}
