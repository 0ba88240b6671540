/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Units from the leaves that hosts share, and pods from the spines that units share. */
#include <ctype.h>
#include <sys/param.h>

#include "plugin/core/util/array.h"
#include "plugin/core/util/intern.h"
#include "tools/sfabric/scan/group.h"
#include "tools/sfabric/scan/model.h"

static int compare_by_fabric(const void *a, const void *b, void *context)
{
    const struct sf_model_fabric *fabrics = context;
    const struct sf_model_member *one = *(struct sf_model_member *const *)a;
    const struct sf_model_member *other = *(struct sf_model_member *const *)b;
    int order = fabrics[one->fabric].order - fabrics[other->fabric].order;

    if (order)
        return order;
    return one->host - other->host;
}

static int compare_by_unit(const void *a, const void *b)
{
    const struct sf_model_member *one = *(struct sf_model_member *const *)a;
    const struct sf_model_member *other = *(struct sf_model_member *const *)b;

    if (one->unit != other->unit)
        return one->unit - other->unit;
    return one->host - other->host;
}

static int make_units(struct sf_model *model, int count, struct sf_group_item *items, int *leaves)
{
    for (int i = 0; i < count; i++) {
        const struct sf_model_member *member = model->placed[i];

        items[i] = (struct sf_group_item){.switches = leaves,
                                          .count = member->count,
                                          .size = member->count,
                                          .hint = sf_last_map_unit(model, member)};
        for (int j = 0; j < member->count; j++)
            *leaves++ = member->ports[j].endpoint->leaf;
    }

    int units = sf_group_items(items, count, model->input.graph->switch_count);

    if (units < 0)
        return -1;
    model->units = calloc((size_t)units + 1, sizeof(*model->units));
    if (!model->units)
        return -1;
    model->unit_count = units;
    for (int i = 0; i < count; i++)
        model->placed[i]->unit = items[i].group;
    qsort(model->placed, (size_t)count, sizeof(struct sf_model_member *), compare_by_unit);
    for (int i = 0; i < count; i++) {
        struct sf_model_unit *unit = &model->units[model->placed[i]->unit];

        unit->facts.fabric = model->placed[i]->fabric;
        if (!unit->members)
            unit->members = &model->placed[i];
        unit->member_count++;
    }
    return 0;
}

int sf_units_find(struct sf_model *model)
{
    struct sf_group_item *items = calloc((size_t)model->member_count + 1, sizeof(*items));
    int *leaves = calloc((size_t)model->port_count + 1, sizeof(*leaves));
    int count = 0;
    int rc = -1;

    model->placed = calloc((size_t)model->member_count + 1, sizeof(struct sf_model_member *));
    if (!items || !leaves || !model->placed)
        goto done;
    for (int i = 0; i < model->member_count; i++) {
        struct sf_model_member *member = &model->members[i];

        if (!model->fabrics[member->fabric].facts.compute ||
            model->hosts[member->host].fabric == member->fabric)
            model->placed[count++] = member;
    }
    qsort_r(model->placed, (size_t)count, sizeof(struct sf_model_member *), compare_by_fabric,
            model->fabrics);
    rc = make_units(model, count, items, leaves);
done:
    free(items);
    free(leaves);
    if (rc < 0)
        return sf_fail_memory(model->error);
    return 0;
}

/* What finding pods needs to know of a switch. */
struct tier_switch {
    int ports;     /* of our hosts */
    int chassis;   /* the switch that stands for all the boards of its director, or itself */
    int last_unit; /* that went through it, or -1 */
    int first;     /* its links are incident[first] up to the next switch's first */
};

struct tiers {
    struct tier_switch *switches;
    int *incident; /* ends of links, as 2 * link + end */
};

/* A director's boards are named "MF0;name:MODEL/L03/U1" or ".../S01/U1": the length before that. */
static size_t chassis_name_length(const char *description)
{
    for (const char *p = description; (p = strchr(p, '/')); p++)
        if ((p[1] == 'L' || p[1] == 'S') && isdigit((unsigned char)p[2]))
            return (size_t)(p - description);
    return 0;
}

/* A number in `keys` that the boards of one director share; -1 if memory ran out. */
static int chassis_key(struct sf_intern *keys, const struct sf_switch *device, int index)
{
    size_t length = chassis_name_length(device->description);

    if (device->system)
        return sf_intern_add(keys, &device->system, sizeof(device->system));
    if (length && !device->imported)
        return sf_intern_add(keys, device->description, length);
    return sf_intern_add(keys, &index, sizeof(index));
}

/* Which of a director's boards a leaf happens to be cabled to does not make a pod. */
static int find_chassis(const struct sf_model *model, struct tier_switch *switches)
{
    const struct sf_graph *graph = model->input.graph;
    struct sf_intern *keys = sf_intern_create();
    int *firsts = calloc((size_t)graph->switch_count + 1, sizeof(*firsts));
    int rc = -1;

    if (!keys || !firsts)
        goto done;
    for (int i = 0; i < graph->switch_count; i++) {
        int known = sf_intern_count(keys);
        int key = chassis_key(keys, &graph->switches[i], i);

        if (key < 0)
            goto done;
        if (key == known)
            firsts[key] = i;
        switches[i].chassis = firsts[key];
    }
    rc = 0;
done:
    sf_intern_destroy(keys);
    free(firsts);
    return rc;
}

static void index_links(const struct sf_model *model, struct tiers *tiers)
{
    const struct sf_graph *graph = model->input.graph;

    for (int i = 0; i < model->port_count; i++)
        tiers->switches[model->ports[i].endpoint->leaf].ports++;
    for (int i = 0; i < 2 * graph->link_count; i++)
        tiers->switches[graph->links[i / 2].ends[i % 2]].first++;
    for (int i = 0; i < graph->switch_count; i++) {
        tiers->switches[i].last_unit = -1;
        tiers->switches[i + 1].first += tiers->switches[i].first;
    }
    for (int i = 0; i < 2 * graph->link_count; i++) {
        struct tier_switch *device = &tiers->switches[graph->links[i / 2].ends[i % 2]];

        device->first--;
        tiers->incident[device->first] = i;
    }
}

/*
 * The end of a link with fewer hosts is the upper one. So two leaves cabled to each other share a
 * "spine", and a host plugged into a spine is in that spine's pod.
 */
static int upper_end(const struct sf_model *model, const struct tiers *tiers, int leaf, int peer)
{
    const struct sf_switch *switches = model->input.graph->switches;
    int order = tiers->switches[leaf].ports - tiers->switches[peer].ports;

    if (order > 0 || (order == 0 && switches[leaf].guid > switches[peer].guid))
        return peer;
    return leaf;
}

/* Adds a leaf's spines to the item. Returns the Gb/s that leave it, or -1. */
static long add_spines(const struct sf_model *model, const struct tiers *tiers, int leaf,
                       struct sf_group_item *item)
{
    long gbps = 0;

    for (int i = tiers->switches[leaf].first; i < tiers->switches[leaf + 1].first; i++) {
        const struct sf_switch_link *link = &model->input.graph->links[tiers->incident[i] / 2];
        int peer = link->ends[1 - tiers->incident[i] % 2];

        if (peer == leaf)
            continue;
        if (!SF_APPEND(item->switches, item->count))
            return -1;
        item->switches[item->count - 1] =
            tiers->switches[upper_end(model, tiers, leaf, peer)].chassis;
        gbps += link->gbps;
    }
    return gbps;
}

static int find_spines(struct sf_model *model, struct tiers *tiers, int index,
                       struct sf_group_item *item)
{
    struct sf_model_unit *unit = &model->units[index];
    long down = 0;
    long up = 0;

    item->hint = -1;
    for (int i = 0; i < unit->member_count; i++) {
        const struct sf_model_member *member = unit->members[i];

        /* As it should be, so that a host's fault does not change its unit. */
        down += (long)member->expected * member->gbps;
        item->size += member->expected;
        for (int j = 0; j < member->count; j++) {
            int leaf = member->ports[j].endpoint->leaf;

            if (member->ports[j].miscabled || tiers->switches[leaf].last_unit == index)
                continue;
            tiers->switches[leaf].last_unit = index;

            long gbps = add_spines(model, tiers, leaf, item);

            if (gbps < 0)
                return -1;
            up += gbps;
        }
    }
    if (up && down)
        unit->facts.uplink_percent = (int)MIN((100 * up + down - 1) / down, 100);
    return 0;
}

int sf_units_find_pods(struct sf_model *model)
{
    const struct sf_graph *graph = model->input.graph;
    struct sf_group_item *items = calloc((size_t)model->unit_count + 1, sizeof(*items));
    struct tiers tiers = {
        .switches = calloc((size_t)graph->switch_count + 1, sizeof(*tiers.switches)),
        .incident = calloc(2 * (size_t)graph->link_count + 1, sizeof(*tiers.incident)),
    };
    int pods = -1;

    if (!items || !tiers.switches || !tiers.incident || find_chassis(model, tiers.switches) < 0)
        goto done;
    index_links(model, &tiers);
    for (int i = 0; i < model->unit_count; i++)
        if (find_spines(model, &tiers, i, &items[i]) < 0)
            goto done;
    pods = sf_group_items(items, model->unit_count, graph->switch_count);
    for (int i = 0; i < model->unit_count; i++)
        model->units[i].pod = items[i].group;
done:
    if (items)
        for (int i = 0; i < model->unit_count; i++)
            free(items[i].switches);
    free(items);
    free(tiers.switches);
    free(tiers.incident);
    if (pods < 0)
        return sf_fail_memory(model->error);
    return 0;
}
