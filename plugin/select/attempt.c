/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Handing chosen nodes to cons_tres, and holding its answer to the promise. */
#include <stdlib.h>

#include "plugin/core/gpu_set.h"
#include "plugin/select/allocation.h"
#include "plugin/select/trial.h"
#include "plugin/slurm/gres.h"

/* Bounds on the calls made when cons_tres refuses our choice for a reason that we do not model. */
#define MAX_GPU_OPTIONS 8
#define MAX_SCOPES 16

struct attempt {
    struct sf_trial *trial;
    bool preempt;
    bool optional; /* stock Slurm gets the job if this fails */
    int scopes;
    int rc;

    const int *nodes;
    int count;
    uint32_t min_nodes, max_nodes, req_nodes;
    uint32_t *allowed; /* the GPUs that cons_tres may take on each of `nodes` */
};

static bool steers_gpus(const struct attempt *attempt)
{
    const struct sf_trial *trial = attempt->trial;
    const struct sf_problem *problem = &trial->problem;

    return trial->call->mode == SELECT_MODE_RUN_NOW && !problem->shape.exclusive &&
           (problem->request.nvlink || attempt->optional) && trial->call->job->gres_list_req;
}

/* With preemption, the group that has most GPUs free already costs the fewest jobs. */
static uint32_t least_disturbing(const struct sf_trial *trial, int node, int wanted)
{
    uint32_t best = 0;
    uint32_t free_now = ~trial->offers.used[node];

    for (int option = 0; option < SF_MAX_GPUS; option++) {
        uint32_t gpus = sf_place_gpus(&trial->problem, node, wanted, option);

        if (!best || sf_gpu_set_count(gpus & free_now) > sf_gpu_set_count(best & free_now))
            best = gpus;
    }
    return best;
}

/* Fills `allowed` with each node's group number `option`. False if no node has so many. */
static bool allow_gpus(struct attempt *attempt, int option)
{
    const struct sf_problem *problem = &attempt->trial->problem;
    bool any = option == 0;

    for (int i = 0; i < attempt->count; i++) {
        int node = attempt->nodes[i];
        int wanted = steers_gpus(attempt) ? sf_place_gpus_wanted(problem, node) : 0;
        uint32_t gpus = wanted ? sf_place_gpus(problem, node, wanted, option) : 0;

        if (gpus && attempt->preempt && option == 0)
            gpus = least_disturbing(attempt->trial, node, wanted);
        /* Left to itself cons_tres may split a total unevenly, and leave one node short of pool=.
         */
        if (gpus && problem->request.pool_mib && problem->shape.gpus && problem->request.network) {
            int each = (problem->shape.gpus - 1) / (int)attempt->req_nodes + 1;

            if (each < sf_gpu_set_count(gpus))
                gpus =
                    sf_gpu_set_pick(problem->cluster->nodes[node].gpus->peers, gpus, each, false);
        }
        any |= gpus != 0;
        if (gpus || option == 0)
            attempt->allowed[i] = gpus ? gpus : UINT32_MAX;
    }
    return any;
}

static int position_of(const struct attempt *attempt, int node)
{
    for (int i = 0; i < attempt->count; i++)
        if (attempt->nodes[i] == node)
            return i;
    return -1;
}

struct sieve {
    const struct attempt *attempt;
    sf_list *kept;
};

/* Keeps a candidate unless all that it holds on our nodes is GPUs that the job will not get. */
static int sift_candidate(void *item, void *context)
{
    const struct sieve *sieve = context;
    const struct sf_offers *offers = &sieve->attempt->trial->offers;
    bool useful = false, useless = false;

    for (int i = 0; i < offers->holding_count && !useful; i++) {
        const struct sf_holding *held = &offers->holdings[i];
        int position = offers->holders[i] == item ? position_of(sieve->attempt, held->node) : -1;

        if (position >= 0 &&
            (held->whole || !held->gpus || (held->gpus & sieve->attempt->allowed[position])))
            useful = true;
        else if (position >= 0)
            useless = true;
    }
    if (useful || !useless)
        list_append(sieve->kept, item);
    return 0;
}

static bool narrows_gpus(const struct attempt *attempt)
{
    for (int i = 0; i < attempt->count; i++)
        if (attempt->trial->offers.empty[attempt->nodes[i]].gpus & ~attempt->allowed[i])
            return true;
    return false;
}

/* cons_tres takes any GPUs of a mesh, or only counts them if gres.conf gives no Type or Cores. */
static void join_gpus(const struct attempt *attempt, bitstr_t *chosen)
{
    const struct sf_problem *problem = &attempt->trial->problem;
    job_record_t *job = attempt->trial->call->job;

    for (int i = 0; i < attempt->count; i++) {
        int node = attempt->nodes[i];
        const uint32_t *peers = problem->cluster->nodes[node].gpus->peers;
        uint32_t usable = attempt->allowed[i] & problem->offers[node].gpus;
        bool known;

        if (!bit_test(chosen, node) || attempt->allowed[i] == UINT32_MAX)
            continue;

        uint32_t gpus = sf_gres_selected(job, node, &known);

        if (known && !(gpus & ~usable) && sf_gpu_set_joined(peers, gpus, problem->request.full))
            continue;
        gpus = sf_gpu_set_pick(peers, usable & ~attempt->trial->offers.used[node],
                               sf_gpu_set_count(gpus), problem->request.full);
        if (gpus)
            sf_gres_select(job, node, gpus);
    }
}

static bool accept_result(const struct attempt *attempt, const struct sf_call *call)
{
    struct sf_error why;

    if (call->mode != SELECT_MODE_RUN_NOW)
        return true;
    /* Slurm preempts, and asks again when the victims have gone. */
    if (call->victims && *call->victims && list_count(*call->victims))
        return true;
    if (!call->job->job_resrcs)
        return false;
    join_gpus(attempt, call->nodes);
    if (sf_selection_keeps(&attempt->trial->problem, call->job, &why))
        return true;
    debug2("fabric: JobId=%u: cons_tres's choice is no good: %s", call->job->job_id, why.text);
    free_job_resources(&call->job->job_resrcs);
    return false;
}

static bool call_stock(struct attempt *attempt, sf_list *preemptable)
{
    const struct sf_trial *trial = attempt->trial;
    uint32_t *hidden = attempt->allowed + attempt->count;
    struct sf_call call = *trial->call;

    call.nodes = bit_alloc(bit_size(trial->call->nodes));
    call.min_nodes = attempt->min_nodes;
    call.max_nodes = attempt->max_nodes;
    call.req_nodes = attempt->req_nodes;
    call.preemptable = preemptable;
    call.job->details->pn_min_memory = trial->saved_memory;
    call.job->start_time = trial->saved_start;
    for (int i = 0; i < attempt->count; i++) {
        uint32_t others = sf_gpu_set_first(trial->offers.empty[attempt->nodes[i]].gpu_count) &
                          ~attempt->allowed[i];

        bit_set(call.nodes, attempt->nodes[i]);
        hidden[i] = others ? sf_gres_hide(node_record_table_ptr[attempt->nodes[i]], others) : 0;
    }

    int rc = sf_stock_job_test(&call);

    for (int i = 0; i < attempt->count; i++)
        sf_gres_reveal(node_record_table_ptr[attempt->nodes[i]], hidden[i]);
    attempt->rc = rc == SLURM_SUCCESS && !accept_result(attempt, &call) ? SLURM_ERROR : rc;
    if (attempt->rc == SLURM_SUCCESS)
        bit_copybits(trial->call->nodes, call.nodes);
    else if (call.victims)
        FREE_NULL_LIST(*call.victims);
    FREE_NULL_BITMAP(call.nodes);
    return attempt->rc == SLURM_SUCCESS;
}

static bool try_option(struct attempt *attempt)
{
    sf_list *preemptable = attempt->preempt ? attempt->trial->call->preemptable : NULL;

    if (preemptable && narrows_gpus(attempt)) {
        struct sieve sieve = {attempt, list_create(NULL)};

        list_for_each(preemptable, sift_candidate, &sieve);

        bool done = list_count(sieve.kept) && call_stock(attempt, sieve.kept);

        FREE_NULL_LIST(sieve.kept);
        if (done)
            return true;
    }
    return call_stock(attempt, preemptable);
}

static bool try_nodes(struct attempt *attempt, const int *nodes, int count)
{
    bitstr_t *required = attempt->trial->call->job->details->req_node_bitmap;
    int missing = required ? bit_set_count(required) : 0;
    bool done = false;

    for (int i = 0; required && i < count; i++)
        missing -= bit_test(required, nodes[i]) != 0;
    attempt->nodes = nodes;
    attempt->count = count;
    attempt->allowed = missing ? NULL : calloc(2 * (size_t)count + 1, sizeof(uint32_t));
    for (int option = 0; attempt->allowed && option < MAX_GPU_OPTIONS && !done; option++) {
        if (!allow_gpus(attempt, option))
            break;
        done = try_option(attempt);
    }
    free(attempt->allowed);
    return done;
}

static bool try_exactly(struct attempt *attempt, const struct sf_placement *placement)
{
    attempt->min_nodes = attempt->max_nodes = attempt->req_nodes = (uint32_t)placement->node_count;
    return sf_slurm_size_allowed(attempt->trial->call->job, placement->node_count) &&
           try_nodes(attempt, placement->nodes, placement->node_count);
}

static bool try_scope(const int *nodes, int count, bool alone, void *context)
{
    struct attempt *attempt = context;
    const struct sf_call *call = attempt->trial->call;

    attempt->min_nodes = call->min_nodes;
    attempt->max_nodes = alone ? 1 : call->max_nodes;
    attempt->req_nodes = alone || !call->req_nodes ? 1 : call->req_nodes;
    return try_nodes(attempt, nodes, count) || ++attempt->scopes >= MAX_SCOPES;
}

int sf_attempt_placement(struct sf_trial *trial, const struct sf_placement *placement, bool preempt)
{
    struct attempt attempt = {trial, preempt, .rc = SLURM_ERROR};
    struct sf_problem bounded = trial->problem;

    if (try_exactly(&attempt, placement))
        return SLURM_SUCCESS;
    /* cons_tres knows more than we do, so let it choose: in any one unit, one pod, then anywhere.
     */
    for (int within = SF_WITHIN_UNIT; within >= (int)trial->problem.request.within; within--) {
        const struct sf_spread *spread = trial->holding_out ? &trial->ideal : NULL;

        if (within && !bounded.request.network)
            continue;
        if (spread && ((within < SF_WITHIN_UNIT && spread->units == 1) ||
                       (within < SF_WITHIN_POD && spread->pods == 1)))
            break;
        bounded.request.within = (enum sf_within)within;
        attempt.scopes = 0;
        sf_place_each_scope(&bounded, try_scope, &attempt);
        if (attempt.rc == SLURM_SUCCESS)
            break;
    }
    return attempt.rc;
}

int sf_attempt_steered(struct sf_trial *trial, const struct sf_placement *placement)
{
    struct attempt attempt = {trial, .optional = true, .rc = SLURM_ERROR};

    if (!try_exactly(&attempt, placement))
        trial->call->job->details->pn_min_memory = trial->saved_memory;
    return attempt.rc;
}
