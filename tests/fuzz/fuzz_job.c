/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A job's sizes x a request x a cluster, through admission, placement, planning and preemption.
 * The first line is the request, and the bytes after it choose the rest.
 *
 * Beyond the sanitizers: a spent budget may cost tightness but never the placement, what is chosen
 * passes the final check, and the least shape fits wherever the shape does.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/format/extra.h"
#include "plugin/core/place/admit.h"
#include "plugin/core/place/audit.h"
#include "plugin/core/place/explain.h"
#include "plugin/core/place/preempt.h"
#include "plugin/core/place/shape.h"
#include "plugin/core/util/gpu_set.h"

#define MAX_NODES 160
#define RAILS 4
#define GPUS 4
#define CANDIDATES 8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct dice {
    const uint8_t *at;
    const uint8_t *end;
    uint32_t state;
};

struct site {
    struct sf_cluster *cluster;
    struct sf_offer empty[MAX_NODES];
    struct sf_offer current[MAX_NODES];
    struct sf_running_share shares[MAX_NODES];
    int share_count;
};

/* The input's next byte, and past its end a sequence that the input has seeded. */
static uint32_t roll(struct dice *dice, uint32_t sides)
{
    uint32_t byte = dice->at < dice->end ? *dice->at++ : dice->state >> 24;

    dice->state = (dice->state + byte) * 1664525 + 1013904223;
    return byte % sides;
}

/* Mostly unset or small, but often at the edge of a type. */
static uint32_t roll_size(struct dice *dice, uint32_t small)
{
    static const uint32_t edges[] = {33,    1000,    32767,     32768,      65535,     65536,
                                     65537, 1 << 24, INT32_MAX, 0x80000000, UINT32_MAX};
    uint32_t kind = roll(dice, 16);

    if (kind == 15)
        return edges[roll(dice, SF_COUNT(edges))];
    return kind < 10 ? 0 : 1 + roll(dice, small);
}

static const char *roll_gpus(struct dice *dice, uint32_t small, char text[32])
{
    uint32_t count = roll_size(dice, small);

    snprintf(text, 32, "gres/gpu:%u", count);
    return count ? text : NULL;
}

static bool roll_shape(struct dice *dice, struct sf_shape *shape)
{
    struct sf_sizes sizes = {0};
    char lists[6][32];
    char type[SF_NAME_SIZE];

    sizes.min_nodes = roll(dice, 2) ? roll(dice, MAX_NODES) : roll_size(dice, 8);
    sizes.max_nodes = roll(dice, 2) ? sizes.min_nodes : roll_size(dice, MAX_NODES);
    sizes.tasks = roll_size(dice, 255);
    sizes.tasks_per_node = roll_size(dice, 8);
    sizes.tasks_per_socket = roll_size(dice, 4);
    sizes.tasks_per_gpu = roll_size(dice, 2);
    sizes.cpus_per_task = roll_size(dice, 4);
    sizes.cpus_per_node = roll_size(dice, 8);
    sizes.sockets = roll_size(dice, 2);
    sizes.memory = (uint64_t)roll_size(dice, 100) << (roll(dice, 8) == 7 ? 31 : 0);
    sizes.per_job = roll_gpus(dice, 255, lists[0]);
    sizes.per_node = roll_gpus(dice, GPUS, lists[1]);
    sizes.per_socket = roll_gpus(dice, 2, lists[2]);
    sizes.per_task = roll_gpus(dice, 2, lists[3]);
    sizes.cpus_per_gpu = roll_gpus(dice, 4, lists[4]);
    sizes.memory_per_gpu = roll_gpus(dice, 100, lists[5]);
    sizes.memory_per_cpu = roll(dice, 2);
    sizes.tasks_given = roll(dice, 2);
    sizes.use_min_nodes = roll(dice, 2);
    sizes.exclusive = roll(dice, 4) == 3;
    sizes.overcommit = roll(dice, 4) == 3;
    return sf_shape_make(shape, type, &sizes, NULL) == 0;
}

/* A node's Extra, which the caller frees. `domain` is -1 for none. */
static char *roll_extra(struct dice *dice, int domain, bool bridged)
{
    struct sf_summary summary = {.gpu_count = GPUS, .gpu_mib = 81920, .nvlink_gen = 4};
    struct sf_text value = {0};

    for (int i = 0; i < GPUS; i++) {
        summary.peers[i] = bridged ? 1U << (i ^ 1) : sf_gpu_set_first(GPUS) & ~(1U << i);
        summary.nvlinks[i] = 12;
    }
    for (; summary.port_count < RAILS; summary.port_count++) {
        struct sf_summary_port *port = &summary.ports[summary.port_count];

        *port = (struct sf_summary_port){"", 0, SF_LAYER_IB, 400, roll(dice, 32) != 31, true};
        snprintf(port->name, sizeof(port->name), "mlx5_%d:1", summary.port_count);
    }
    if (domain >= 0)
        snprintf(summary.domain, sizeof(summary.domain), "%032x.1", domain + 1);
    sf_summary_format(&summary, &value);

    char *extra = sf_extra_set("", SF_EXTRA_SUMMARY, roll(dice, 64) == 63 ? NULL : value.data);

    sf_text_free(&value);
    return extra;
}

static struct sf_cluster *roll_cluster(struct dice *dice)
{
    int count = MAX_NODES - (int)roll(dice, MAX_NODES);
    int unit = 1 + (int)roll(dice, 24), pod = unit * (1 + (int)roll(dice, 4));
    int fabric = pod * (16 - (int)roll(dice, 16)),
        domain = (int)roll(dice, 2) * (int)roll(dice, 40);
    bool bridged = roll(dice, 4) == 3;
    struct sf_cluster_source sources[MAX_NODES] = {0};
    char names[MAX_NODES][16];
    struct sf_text text = {0};

    for (int i = 0; i < count; i++) {
        snprintf(names[i], sizeof(names[i]), "n%d", i);
        sources[i].name = names[i];
        sources[i].extra = roll_extra(dice, domain ? i / domain : -1, bridged);
    }
    for (int i = 0; i < count; i += unit)
        sf_text_printf(&text, "FabricName=f%d Type=ib Pod=p%d Unit=u%d Nodes=n[%d-%d]\n",
                       i / fabric, i / pod, i / unit, i, i + unit - 1);

    struct sf_conf *conf = sf_conf_parse(sf_text_get(&text), text.length, "conf", NULL);
    struct sf_cluster *cluster = sf_cluster_create(sources, count, NULL, conf, NULL);

    for (int i = 0; i < count; i++)
        free((char *)sources[i].extra);
    sf_conf_destroy(conf);
    sf_text_free(&text);
    return cluster;
}

static void roll_offers(struct dice *dice, struct site *site)
{
    uint16_t cpus = roll(dice, 8) == 7 ? UINT16_MAX : 16;
    uint32_t load = roll(dice, 4), named = roll(dice, 4) == 3;

    for (int i = 0; i < site->cluster->node_count; i++) {
        struct sf_offer *offer = &site->empty[i];

        *offer = (struct sf_offer){1000, 1, sf_gpu_set_first(GPUS), cpus, 2, GPUS, .idle = true};
        offer->offered = roll(dice, 16) != 15;
        offer->required = named && offer->offered && roll(dice, 32) == 31;
        offer->powered_down = roll(dice, 16) == 15;
        offer->avoided = roll(dice, 32) == 31;
        if (!offer->offered || roll(dice, 4) >= load)
            continue;

        struct sf_running_share *held = &site->shares[site->share_count++];

        *held = (struct sf_running_share){.node = i, .end = 100 + roll(dice, 20), .cpus = 4};
        held->gpus = roll(dice, 1U << GPUS);
        held->candidate = (int)roll(dice, CANDIDATES + 1);
    }
}

static void admit(struct sf_problem *problem, struct sf_text *words)
{
    struct sf_shape other;

    problem->nominal = true;
    sf_admit_relax(problem);
    sf_admit_resolve(problem, words);
    if (sf_admit_feasibility(problem) == SF_FEASIBILITY_NEVER) {
        if (sf_admit_reshape(problem, &other))
            sf_shape_format(&other, words);
        sf_reason_refusal(problem, "gpu", words);
    }
    problem->nominal = false;
}

static void check_nodes(const struct sf_problem *problem, const struct sf_placement *placement)
{
    uint32_t gpus[MAX_NODES] = {0};
    const struct sf_allocation allocation = {placement->nodes, gpus, placement->node_count};
    int required = 0;

    for (int i = 0; i < problem->cluster->node_count; i++)
        required += problem->offers[i].required;
    for (int i = 0; i < placement->node_count; i++) {
        if (!problem->offers[placement->nodes[i]].offered ||
            (i && placement->nodes[i] == placement->nodes[i - 1]))
            abort();
        required -= problem->offers[placement->nodes[i]].required;
    }
    if (required || placement->node_count < problem->shape.min_nodes ||
        !sf_allocation_keeps(problem, &allocation, NULL))
        abort();
}

static void place(const struct sf_problem *problem, struct sf_text *words)
{
    struct sf_budget spent = {0};
    struct sf_problem greedy = *problem, least = *problem;
    struct sf_placement best, good;
    int found = sf_place_choose(problem, &best);

    greedy.budget = &spent;
    least.shape = sf_shape_least(&least.shape);
    if (sf_place_choose(&greedy, &good) != found && !spent.cut)
        abort();
    if (found != sf_place_choose(problem, NULL) || (found && !sf_place_choose(&least, NULL)))
        abort();
    if (found)
        check_nodes(problem, &best);
    else
        sf_reason_waiting(problem, words);
    if (good.node_count)
        check_nodes(problem, &good);
    sf_placement_free(&best);
    sf_placement_free(&good);
}

static void look_ahead(struct site *site, const struct sf_problem *problem, struct sf_text *words)
{
    const struct sf_timeline timeline = {site->empty, site->shares, site->share_count};
    struct sf_placement placement = {0};
    bool evicted[CANDIDATES + 1];
    time_t when;

    sf_explain_prospects(problem, &placement, &timeline, site->current, 1, words);
    if (sf_preempt_choose(&timeline, problem, site->current, 1, CANDIDATES, evicted, &placement) >
        0) {
        check_nodes(problem, &placement);
        /* What the core chose passes the audit that is made of cons_tres's choices. */
        if (sf_timeline_earliest_on(&timeline, problem, placement.nodes, placement.node_count, 1,
                                    &when) != 1 ||
            when != 1)
            abort();
    }
    sf_placement_free(&placement);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *newline = memchr(data, '\n', size);
    struct sf_problem problem = {0};

    if (!newline)
        return 0;

    char *request = strndup((const char *)data, (size_t)(newline - data));
    struct dice dice = {newline + 1, data + size};
    bool valid = sf_request_parse(&problem.request, request, NULL) == 0;

    free(request);
    if (!valid || !roll_shape(&dice, &problem.shape))
        return 0;

    struct site site = {roll_cluster(&dice)};
    struct sf_text words = {0};

    roll_offers(&dice, &site);
    problem.cluster = site.cluster;
    problem.offers = site.empty;
    admit(&problem, &words);
    problem.offers = site.current;
    sf_timeline_offers(&(struct sf_timeline){site.empty, site.shares, site.share_count},
                       site.cluster->node_count, 1, false, site.current);
    place(&problem, &words);
    look_ahead(&site, &problem, &words);
    sf_text_free(&words);
    sf_cluster_destroy(site.cluster);
    return 0;
}
