/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A step's own --fabric= against what its allocation has. */
#include <string.h>

#include "plugin/core/check/check.h"
#include "plugin/core/util/intern.h"

/* Over how many of each the step's nodes are spread: 1, or 2 for more. */
struct spread {
    int nodes;
    int units;
    int pods;
    int domains; /* 0 if a node is in none */
};

static int count_members(const struct sf_verdict_group *group, const struct sf_intern *names)
{
    struct sf_hostlist list = {0};
    int count = 0;

    sf_hostlist_expand(&list, group->nodes, NULL);
    for (int i = 0; i < list.count; i++)
        count += sf_intern_find(names, list.names[i], strlen(list.names[i])) >= 0;
    sf_hostlist_free(&list);
    return count;
}

/* One pass over the groups, since a large job may have as many groups as nodes. */
static struct spread measure_groups(const struct sf_plan *plan, const struct sf_hostlist *nodes)
{
    const struct spread widest = {nodes->count, 2, 2, 2};
    struct spread spread = {nodes->count, 1, 1, *plan->group->domain ? 1 : 0};
    struct sf_intern *names = sf_intern_create();
    int found = 0;

    if (!names)
        return widest;
    for (int i = 0; i < nodes->count; i++)
        sf_intern_add(names, nodes->names[i], strlen(nodes->names[i]));
    for (int i = 0; i < plan->verdict->group_count; i++) {
        const struct sf_verdict_group *group = &plan->verdict->groups[i];
        int members = count_members(group, names);

        if (!members)
            continue;
        found += members;
        if (strcmp(group->unit, plan->group->unit) != 0)
            spread.units = 2;
        if (strcmp(group->pod, plan->group->pod) != 0)
            spread.pods = 2;
        if (strcmp(group->domain, plan->group->domain) != 0)
            spread.domains = 2;
    }
    if (found < sf_intern_count(names))
        spread = widest;
    sf_intern_destroy(names);
    return spread;
}

static struct spread measure(const struct sf_plan *plan, const struct sf_request *step,
                             const char *nodes)
{
    const struct sf_verdict *verdict = plan->verdict;
    struct spread spread = {verdict->node_count, verdict->unit_count, verdict->pod_count,
                            verdict->domain_count};
    struct sf_hostlist list = {0};

    if (!nodes || sf_hostlist_expand(&list, nodes, NULL) < 0 || !list.count)
        return spread;
    spread.nodes = list.count;
    /* Looking each node up takes time in a large step, and most requests do not care. */
    if (plan->group && (step->within || step->segment || !step->network))
        spread = measure_groups(plan, &list);
    sf_hostlist_free(&list);
    return spread;
}

static int lacks_network(const struct sf_plan *plan, const struct sf_request *step,
                         const struct spread *spread, struct sf_error *why)
{
    const struct sf_verdict *verdict = plan->verdict;
    int gbps = plan->rail_count ? plan->facts->ports[plan->rails[0]].gbps : 0;

    if (plan->group)
        gbps = verdict->gbps;
    if (!plan->request.network)
        return sf_fail(why, "was promised no network");
    if (!sf_request_takes_layer(step, plan->layer))
        return sf_fail(why, "is on %s", sf_layer_name(plan->layer));
    if (step->rails > plan->rail_count)
        return sf_fail(why, "has %d rail%s", plan->rail_count, sf_plural(plan->rail_count));
    if (step->gbps > gbps)
        return sf_fail(why, "has rails of %d Gb/s", gbps);
    if (step->gdr && !verdict->gdr && !plan->request.gdr)
        return sf_fail(why, "was not promised GPUDirect RDMA");
    if (step->within <= plan->request.within)
        return 0;
    if (step->within == SF_WITHIN_UNIT && spread->units > 1)
        return sf_fail(why, "gives it nodes of several units");
    if (step->within == SF_WITHIN_POD && spread->pods > 1)
        return sf_fail(why, "gives it nodes of several pods");
    return 0;
}

static int lacks_nvlink(const struct sf_plan *plan, const struct sf_request *step,
                        const struct spread *spread, struct sf_error *why)
{
    const struct sf_verdict *verdict = plan->verdict;
    bool between_nodes = spread->nodes > 1 && !step->network;
    int gen = verdict->nvlink_gen ? verdict->nvlink_gen : plan->request.gen;
    long pool_mib = 0;

    for (int i = 0; i < plan->facts->gpu_count; i++)
        if (plan->gpus & sf_bit(i))
            pool_mib += plan->facts->gpus[i].memory_mib;
    if (between_nodes)
        pool_mib *= spread->nodes;
    else if (__builtin_popcount(plan->gpus) < 2 && verdict->gpus_per_node < 2)
        return 0;

    if (!plan->request.nvlink)
        return sf_fail(why, "was not promised NVLink");
    if (between_nodes && plan->request.network &&
        (plan->group ? spread->domains != 1 : !*plan->facts->domain))
        return sf_fail(why, "does not give it nodes of one NVLink domain");
    if (step->full && !verdict->nvlink_full && !plan->request.full)
        return sf_fail(why, "was not promised all-to-all NVLink");
    if (step->gen > gen)
        return sf_fail(why, "was not promised NVLink generation %d", step->gen);
    if (step->pool_mib > plan->request.pool_mib && step->pool_mib > pool_mib)
        return sf_fail(why, "has %ld MiB of GPU memory in the group", pool_mib);
    return 0;
}

bool sf_check_step(const struct sf_plan *plan, const struct sf_request *step, const char *nodes,
                   struct sf_error *why)
{
    struct spread spread = measure(plan, step, nodes);
    bool one_piece = spread.domains ? spread.domains == 1 : spread.units == 1;

    if (step->network && spread.nodes > 1 && lacks_network(plan, step, &spread, why) < 0)
        return false;
    if (step->nvlink && lacks_nvlink(plan, step, &spread, why) < 0)
        return false;
    if (step->segment > 1 && spread.nodes > 1 && plan->group && !one_piece &&
        (!plan->request.segment || plan->request.segment % step->segment)) {
        sf_error_set(why, "was not laid out in segments of %d nodes", step->segment);
        return false;
    }
    return true;
}
