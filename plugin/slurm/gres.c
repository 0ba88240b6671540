/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/slurm/gres.h"

#include <string.h>

#include "plugin/core/util/gpu_set.h"

static int is_gpu(void *item, void *unused)
{
    const gres_state_t *state = item;

    (void)unused;
    return state->gres_name && strcmp(state->gres_name, "gpu") == 0;
}

/* Shards and MPS divide a GPU, which is then of no use to a job that wants it whole. */
static int divides_gpus(void *item, void *unused)
{
    const gres_state_t *state = item;

    (void)unused;
    return !xstrcmp(state->gres_name, "shard") || !xstrcmp(state->gres_name, "mps");
}

static uint32_t to_mask(bitstr_t *bits)
{
    uint32_t mask = 0;

    for (int i = 0, size = bits ? (int)bit_size(bits) : 0; i < size && i < SF_MAX_GPUS; i++)
        mask |= (uint32_t)(bit_test(bits, i) != 0) << i;
    return mask;
}

static uint32_t first_gpus(uint64_t count)
{
    return sf_gpu_set_first((int)MIN(count, SF_MAX_GPUS));
}

static gres_node_state_t *node_state(const node_record_t *node)
{
    gres_state_t *state = node->gres_list ? list_find_first(node->gres_list, is_gpu, NULL) : NULL;

    if (!state || !sf_slurm_size_matches(state->gres_data, sizeof(gres_node_state_t), "node GRES"))
        return NULL;
    return state->gres_data;
}

static uint32_t divided_gpus(const node_record_t *node)
{
    const gres_state_t *found = list_find_first(node->gres_list, divides_gpus, NULL);
    const gres_node_state_t *state = found ? found->gres_data : NULL;
    uint32_t gpus = 0;

    if (!state || !state->topo_gres_cnt_alloc || !state->topo_gres_bitmap)
        return 0;
    for (int i = 0; i < state->topo_cnt; i++)
        if (state->topo_gres_cnt_alloc[i])
            gpus |= to_mask(state->topo_gres_bitmap[i]);
    return gpus;
}

static uint32_t of_type(const gres_node_state_t *state, const char *type)
{
    uint32_t typed = 0;
    int type_index = 0;

    while (type_index < state->type_cnt && xstrcasecmp(state->type_name[type_index], type) != 0)
        type_index++;
    if (type_index == state->type_cnt)
        return 0;
    if (state->type_cnt_avail[type_index] >= state->gres_cnt_avail)
        return UINT32_MAX;
    for (int i = 0; state->topo_gres_bitmap && i < state->topo_cnt; i++)
        if (state->topo_type_id[i] == state->type_id[type_index])
            typed |= to_mask(state->topo_gres_bitmap[i]);
    return typed ? typed : first_gpus(state->type_cnt_avail[type_index]);
}

void sf_gres_read_node(const node_record_t *node, const char *type, struct sf_node_gpus *gpus)
{
    const gres_node_state_t *state = node_state(node);

    *gpus = (struct sf_node_gpus){0};
    if (!state)
        return;
    gpus->typed = first_gpus(state->gres_cnt_avail);
    gpus->count = sf_gpu_set_count(gpus->typed);
    if (state->gres_cnt_alloc >= state->gres_cnt_avail)
        gpus->used = gpus->typed;
    else if (state->gres_cnt_alloc)
        gpus->used = to_mask(state->gres_bit_alloc);
    if (!gpus->used)
        gpus->used = first_gpus(state->gres_cnt_alloc);
    if (gpus->used != gpus->typed)
        gpus->used |= divided_gpus(node) & gpus->typed;
    if (*type)
        gpus->typed &= of_type(state, type);
}

/* What the states of one job, one for each type of GPU, add up to on one node. */
struct tally {
    int index;
    uint32_t gpus;
    uint64_t unnamed;
    int states;
    gres_job_state_t *last;
};

static gres_job_state_t *job_state(void *item)
{
    gres_job_state_t *state = ((gres_state_t *)item)->gres_data;

    return is_gpu(item, NULL) && sf_slurm_size_matches(state, sizeof(*state), "job GRES") ? state
                                                                                          : NULL;
}

static void add(struct tally *tally, gres_job_state_t *state, bitstr_t **bits,
                const uint64_t *counts)
{
    uint32_t gpus = bits ? to_mask(bits[tally->index]) : 0;

    tally->gpus |= gpus;
    if (!gpus && counts)
        tally->unnamed += counts[tally->index];
    tally->states++;
    tally->last = state;
}

static int add_held(void *item, void *context)
{
    gres_job_state_t *state = job_state(item);
    const gres_job_state_t *part =
        divides_gpus(item, NULL) ? ((gres_state_t *)item)->gres_data : NULL;
    struct tally *tally = context;

    if (state && (uint32_t)tally->index < state->node_cnt)
        add(tally, state, state->gres_bit_alloc, state->gres_cnt_node_alloc);
    if (part && sf_slurm_size_matches(part, sizeof(*part), "job GRES") && part->gres_bit_alloc &&
        (uint32_t)tally->index < part->node_cnt)
        tally->gpus |= to_mask(part->gres_bit_alloc[tally->index]);
    return 0;
}

static int add_selected(void *item, void *context)
{
    gres_job_state_t *state = job_state(item);
    struct tally *tally = context;

    if (state && (uint32_t)tally->index < state->total_node_cnt)
        add(tally, state, state->gres_bit_select, state->gres_cnt_node_select);
    return 0;
}

/* The tally's GPUs, with the lowest that are not taken standing in for those without a name. */
static uint32_t name_all(struct tally *tally, uint32_t taken)
{
    uint32_t gpus = tally->gpus;

    for (int i = 0; i < SF_MAX_GPUS && tally->unnamed; i++) {
        if (!((gpus | taken) >> i & 1)) {
            gpus |= 1U << i;
            tally->unnamed--;
        }
    }
    return gpus;
}

uint32_t sf_gres_held(const job_record_t *job, int offset, uint32_t taken)
{
    struct tally tally = {offset};

    if (job->gres_list_alloc)
        list_for_each(job->gres_list_alloc, add_held, &tally);
    return name_all(&tally, taken);
}

uint32_t sf_gres_selected(const job_record_t *job, int node, bool *known)
{
    struct sf_node_gpus gpus = {0};
    struct tally tally = {node};

    if (job->gres_list_req)
        list_for_each(job->gres_list_req, add_selected, &tally);
    *known = !tally.unnamed;
    /* Slurm then gives the lowest free ones. */
    if (tally.unnamed)
        sf_gres_read_node(node_record_table_ptr[node], "", &gpus);
    return name_all(&tally, gpus.used);
}

bool sf_gres_select(job_record_t *job, int node, uint32_t gpus)
{
    const gres_node_state_t *owner = node_state(node_record_table_ptr[node]);
    struct tally tally = {node};

    if (job->gres_list_req)
        list_for_each(job->gres_list_req, add_selected, &tally);
    if (tally.states != 1 || !tally.last->gres_cnt_node_select || !owner || !owner->gres_bit_alloc)
        return false;

    gres_job_state_t *state = tally.last;
    int size = (int)bit_size(owner->gres_bit_alloc);

    if (gpus & ~sf_gpu_set_first(size))
        return false;
    if (!state->gres_bit_select)
        state->gres_bit_select = xcalloc(state->total_node_cnt, sizeof(bitstr_t *));
    FREE_NULL_BITMAP(state->gres_bit_select[node]);
    state->gres_bit_select[node] = bit_alloc(size);
    for (; gpus; gpus &= gpus - 1)
        bit_set(state->gres_bit_select[node], __builtin_ctz(gpus));
    return true;
}

/* Moves the counters that allocating these GPUs would move, by `sign` for each. */
static void account(gres_node_state_t *state, uint32_t gpus, int sign)
{
    for (uint32_t rest = gpus; rest; rest &= rest - 1) {
        if (sign > 0)
            bit_set(state->gres_bit_alloc, __builtin_ctz(rest));
        else
            bit_clear(state->gres_bit_alloc, __builtin_ctz(rest));
    }
    state->gres_cnt_alloc += (uint64_t)(sign * sf_gpu_set_count(gpus));
    for (int i = 0; state->topo_gres_bitmap && state->topo_gres_cnt_alloc && i < state->topo_cnt;
         i++) {
        int change = sign * sf_gpu_set_count(gpus & to_mask(state->topo_gres_bitmap[i]));

        state->topo_gres_cnt_alloc[i] += (uint64_t)change;
        for (int t = 0; t < state->type_cnt; t++)
            if (state->type_id[t] == state->topo_type_id[i])
                state->type_cnt_alloc[t] += (uint64_t)change;
    }
}

uint32_t sf_gres_hide(node_record_t *node, uint32_t gpus)
{
    gres_node_state_t *state = node_state(node);

    if (!state || !state->gres_bit_alloc)
        return 0;
    gpus &=
        sf_gpu_set_first((int)bit_size(state->gres_bit_alloc)) & ~to_mask(state->gres_bit_alloc);
    account(state, gpus, 1);
    return gpus;
}

void sf_gres_reveal(node_record_t *node, uint32_t hidden)
{
    gres_node_state_t *state = hidden ? node_state(node) : NULL;

    if (state)
        account(state, hidden, -1);
}
