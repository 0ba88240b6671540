/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/render/overview.h"

#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/array.h"
#include "plugin/core/util/intern.h"

int sf_overview_start(struct sf_overview *overview, int nodes, int groups,
                      const struct sf_request *request)
{
    overview->nodes = calloc(nodes + 1, sizeof(*overview->nodes));
    overview->groups = calloc(groups + 1, sizeof(*overview->groups));
    overview->strings = sf_intern_create();
    if (!overview->nodes || !overview->groups || !overview->strings) {
        overview->failed = true;
        return -1;
    }
    if (request) {
        struct sf_text text = {0};

        overview->parsed_request = *request;
        sf_request_format(request, &text);
        overview->request = sf_overview_keep(overview, sf_text_get(&text));
        sf_text_free(&text);
    }
    return 0;
}

void sf_overview_free(struct sf_overview *overview)
{
    for (int i = 0; i < overview->group_count; i++) {
        free(overview->groups[i].children.items);
        free(overview->groups[i].nodes.items);
    }
    for (int i = 0; i < overview->kind_count; i++)
        free(overview->kinds[i].nodes.items);
    free(overview->nodes);
    free(overview->groups);
    free(overview->roots.items);
    free(overview->kinds);
    free(overview->faults);
    sf_intern_destroy(overview->strings);
}

const char *sf_overview_keep(struct sf_overview *overview, const char *string)
{
    if (!string)
        return NULL;
    char *safe = strdup(string);
    const char *kept = NULL;

    if (safe) {
        sf_text_sanitize(safe, false);
        kept = sf_intern_keep(overview->strings, safe, strlen(safe));
    }
    free(safe);
    if (kept)
        return kept;
    overview->failed = true;
    return "";
}

static void add_to(struct sf_overview *overview, struct sf_overview_set *set, int item)
{
    int *slot = SF_APPEND(set->items, set->count);

    if (slot)
        *slot = item;
    overview->failed |= !slot;
}

struct sf_overview_group *sf_overview_add_group(struct sf_overview *overview,
                                                enum sf_overview_level level, const char *name,
                                                int parent)
{
    struct sf_overview_group *group = &overview->groups[overview->group_count++];

    *group = (struct sf_overview_group){
        .level = level, .name = sf_overview_keep(overview, name), .parent = parent};
    return group;
}

void sf_overview_join(struct sf_overview *overview, int group, int node)
{
    for (; group >= 0; group = overview->groups[group].parent)
        add_to(overview, &overview->groups[group].nodes, node);
}

void sf_overview_classify(struct sf_overview *overview, int node,
                          const struct sf_overview_kind *kind)
{
    size_t start = offsetof(struct sf_overview_kind, gres);
    size_t end =
        offsetof(struct sf_overview_kind, ports) + kind->port_count * sizeof(kind->ports[0]);
    int index = overview->kind_count - 1;

    while (index >= 0 && memcmp((char *)&overview->kinds[index] + start, (const char *)kind + start,
                                end - start) != 0)
        index--;
    if (index < 0) {
        if (!SF_APPEND(overview->kinds, overview->kind_count)) {
            overview->failed = true;
            return;
        }
        index = overview->kind_count - 1;
        memcpy(&overview->kinds[index], kind, sizeof(*kind));
    }
    overview->nodes[node].kind = index;
    add_to(overview, &overview->kinds[index].nodes, node);
}

void sf_overview_add_fault(struct sf_overview *overview, int node, const char *detail)
{
    struct sf_overview_fault *fault = SF_APPEND(overview->faults, overview->fault_count);

    if (fault)
        *fault = (struct sf_overview_fault){node, sf_overview_keep(overview, detail)};
    overview->failed |= !fault;
}

static int compare_nodes(const void *a, const void *b, void *context)
{
    const struct sf_overview *overview = context;

    return strverscmp(overview->nodes[*(const int *)a].name, overview->nodes[*(const int *)b].name);
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const struct sf_overview *overview = context;
    const struct sf_overview_group *a = &overview->groups[*(const int *)left];
    const struct sf_overview_group *b = &overview->groups[*(const int *)right];

    if (a->level != b->level)
        return (int)a->level - (int)b->level;
    return strverscmp(a->name, b->name);
}

static int compare_faults(const void *left, const void *right, void *context)
{
    const struct sf_overview_fault *a = left;
    const struct sf_overview_fault *b = right;
    int order = strverscmp(a->detail, b->detail);

    if (order)
        return order;
    return compare_nodes(&a->node, &b->node, context);
}

static void sort(struct sf_overview *overview, struct sf_overview_set *set,
                 int (*compare)(const void *, const void *, void *))
{
    if (set->count)
        qsort_r(set->items, set->count, sizeof(*set->items), compare, overview);
}

bool sf_overview_node_able(const struct sf_overview_node *node)
{
    return !node->why_not && node->state != SF_OVERVIEW_DOWN;
}

static bool is_ready(const struct sf_overview_node *node)
{
    return sf_overview_node_able(node) && node->state == SF_OVERVIEW_FREE;
}

void sf_overview_finish(struct sf_overview *overview)
{
    for (int i = 0; i < overview->group_count; i++) {
        struct sf_overview_group *group = &overview->groups[i];

        for (int k = 0; k < group->nodes.count; k++) {
            const struct sf_overview_node *node = &overview->nodes[group->nodes.items[k]];

            group->states[node->state]++;
            /* A map has only the faults of compute fabrics. */
            if (node->degraded && group->level != SF_OVERVIEW_STORAGE)
                group->degraded++;
            if (sf_overview_node_able(node))
                group->able++;
            if (is_ready(node))
                group->ready++;
        }
        sort(overview, &group->nodes, compare_nodes);
        if (!group->nodes.count)
            continue;
        if (group->parent < 0)
            add_to(overview, &overview->roots, i);
        else
            add_to(overview, &overview->groups[group->parent].children, i);
    }
    for (int i = 0; i < overview->group_count; i++)
        sort(overview, &overview->groups[i].children, compare_groups);
    sort(overview, &overview->roots, compare_groups);
    if (overview->fault_count)
        qsort_r(overview->faults, overview->fault_count, sizeof(*overview->faults), compare_faults,
                overview);
}

const char *sf_overview_state_key(enum sf_overview_state state)
{
    static const char *const keys[SF_OVERVIEW_STATE_COUNT] = {"unknown", "free", "mixed", "busy",
                                                              "down"};

    return keys[state];
}

void sf_overview_hostlist(const struct sf_overview *overview, const struct sf_overview_set *nodes,
                          bool (*test)(const struct sf_overview_node *node), struct sf_text *text)
{
    int total = nodes ? nodes->count : overview->node_count;
    const char **names = calloc(total + 1, sizeof(*names));
    int count = 0;

    if (!names) {
        text->failed = true;
        return;
    }
    for (int i = 0; i < total; i++) {
        const struct sf_overview_node *node = &overview->nodes[nodes ? nodes->items[i] : i];

        if (test && !test(node))
            continue;
        /* Slurm allows names that hostlists cannot fold. */
        if (sf_hostlist_name_ok(node->name))
            names[count++] = node->name;
        else
            sf_text_printf(text, "%s,", node->name);
    }
    if (count)
        sf_hostlist_format(text, names, count);
    else if (text->length && text->data[text->length - 1] == ',')
        text->data[--text->length] = '\0';
    free(names);
}

int sf_overview_fault_nodes(const struct sf_overview *overview, int first, struct sf_text *text)
{
    struct sf_overview_set nodes = {0};
    int end = first;

    for (; end < overview->fault_count &&
           overview->faults[end].detail == overview->faults[first].detail;
         end++)
        if (SF_APPEND(nodes.items, nodes.count))
            nodes.items[nodes.count - 1] = overview->faults[end].node;
    sf_overview_hostlist(overview, &nodes, NULL, text);
    free(nodes.items);
    return end;
}

void sf_overview_describe_fabric(const struct sf_overview_group *fabric, struct sf_text *text)
{
    sf_text_puts(text, sf_layer_name(fabric->layer));
    if (fabric->level == SF_OVERVIEW_STORAGE)
        sf_text_puts(text, " storage");
    if (fabric->rails && fabric->gbps)
        sf_text_printf(text, ", %d x %d Gb/s", fabric->rails, fabric->gbps);
    else if (fabric->rails)
        sf_text_printf(text, ", %d rail%s", fabric->rails, sf_plural(fabric->rails));
    if (fabric->isolated_rails)
        sf_text_puts(text, ", isolated rails");
    if (fabric->reach != SF_REACH_OBSERVED)
        sf_text_printf(text, ", reachability %s", sf_reach_key(fabric->reach));
}

/* Names the group of this level that has most nodes for the request, after `*before`. */
static void describe_most(const struct sf_overview *overview, enum sf_overview_level level,
                          const char *noun, const char **before, struct sf_text *text)
{
    const struct sf_overview_group *best = NULL;
    int most = 0;

    for (int i = 0; i < overview->group_count; i++) {
        const struct sf_overview_group *group = &overview->groups[i];
        int count = overview->live ? group->ready : group->able;

        if (group->level != level || !count)
            continue;
        if (!best || count > most || (count == most && group->rank < best->rank)) {
            most = count;
            best = group;
        }
    }
    if (!best)
        return;
    sf_text_printf(text, "%s %d in one %s (%s)", *before, most, noun, best->name);
    *before = ",";
}

void sf_overview_describe_request(const struct sf_overview *overview, struct sf_text *text)
{
    int able = 0;
    int ready = 0;
    const char *before = "; at most";

    for (int i = 0; i < overview->node_count; i++) {
        if (sf_overview_node_able(&overview->nodes[i]))
            able++;
        if (is_ready(&overview->nodes[i]))
            ready++;
    }
    sf_text_printf(text, "%d node%s can serve %s", able, sf_plural(able), overview->request);
    if (overview->live)
        sf_text_printf(text, ", and %d of them %s free", ready, ready == 1 ? "is" : "are");
    if (overview->parsed_request.network) {
        describe_most(overview, SF_OVERVIEW_FABRIC, "fabric", &before, text);
        if (overview->parsed_request.within == SF_WITHIN_POD)
            describe_most(overview, SF_OVERVIEW_POD, "pod", &before, text);
        describe_most(overview, SF_OVERVIEW_UNIT, "unit", &before, text);
    }
    if (overview->parsed_request.nvlink)
        describe_most(overview, SF_OVERVIEW_DOMAIN, "NVLink domain", &before, text);
    sf_text_puts(text, ".");
    if (!overview->live)
        sf_text_puts(text, " A map shows no GPUs, so only the network is judged.");
}
