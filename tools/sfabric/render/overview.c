/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/render/overview.h"

#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/array.h"
#include "plugin/core/util/intern.h"

int sf_view_start(struct sf_view *view, int nodes, int groups, const struct sf_request *request)
{
    view->nodes = calloc(nodes + 1, sizeof(*view->nodes));
    view->groups = calloc(groups + 1, sizeof(*view->groups));
    view->strings = sf_intern_create();
    view->failed = !view->nodes || !view->groups || !view->strings;
    if (request && !view->failed) {
        struct sf_text text = {0};

        view->wish = *request;
        sf_request_format(request, &text);
        view->request = sf_view_keep(view, sf_text_get(&text));
        sf_text_free(&text);
    }
    return view->failed ? -1 : 0;
}

void sf_view_free(struct sf_view *view)
{
    for (int i = 0; i < view->group_count; i++) {
        free(view->groups[i].children.items);
        free(view->groups[i].nodes.items);
    }
    for (int i = 0; i < view->kind_count; i++)
        free(view->kinds[i].nodes.items);
    free(view->nodes);
    free(view->groups);
    free(view->roots.items);
    free(view->kinds);
    free(view->faults);
    sf_intern_destroy(view->strings);
}

const char *sf_view_keep(struct sf_view *view, const char *string)
{
    if (!string)
        return NULL;
    char *safe = strdup(string);
    const char *kept = NULL;

    if (safe) {
        sf_text_sanitize(safe, false);
        kept = sf_intern_keep(view->strings, safe, strlen(safe));
    }
    free(safe);
    view->failed |= !kept;
    return kept ? kept : "";
}

static void add_to(struct sf_view *view, struct sf_view_set *set, int item)
{
    int *slot = SF_APPEND(set->items, set->count);

    if (slot)
        *slot = item;
    view->failed |= !slot;
}

struct sf_view_group *sf_view_add_group(struct sf_view *view, enum sf_view_level level,
                                        const char *name, int parent)
{
    struct sf_view_group *group = &view->groups[view->group_count++];

    *group = (struct sf_view_group){level, sf_view_keep(view, name), parent};
    return group;
}

void sf_view_join(struct sf_view *view, int group, int node)
{
    for (; group >= 0; group = view->groups[group].parent)
        add_to(view, &view->groups[group].nodes, node);
}

void sf_view_classify(struct sf_view *view, int node, const struct sf_view_kind *kind)
{
    size_t start = offsetof(struct sf_view_kind, gres);
    size_t end = offsetof(struct sf_view_kind, ports) + kind->port_count * sizeof(kind->ports[0]);
    int index = view->kind_count - 1;

    while (index >= 0 && memcmp((char *)&view->kinds[index] + start, (const char *)kind + start,
                                end - start) != 0)
        index--;
    if (index < 0) {
        if (!SF_APPEND(view->kinds, view->kind_count)) {
            view->failed = true;
            return;
        }
        index = view->kind_count - 1;
        memcpy(&view->kinds[index], kind, sizeof(*kind));
    }
    view->nodes[node].kind = index;
    add_to(view, &view->kinds[index].nodes, node);
}

void sf_view_add_fault(struct sf_view *view, int node, const char *detail)
{
    struct sf_view_fault *fault = SF_APPEND(view->faults, view->fault_count);

    if (fault)
        *fault = (struct sf_view_fault){node, sf_view_keep(view, detail)};
    view->failed |= !fault;
}

static int compare_nodes(const void *a, const void *b, void *context)
{
    const struct sf_view *view = context;

    return strverscmp(view->nodes[*(const int *)a].name, view->nodes[*(const int *)b].name);
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const struct sf_view *view = context;
    const struct sf_view_group *a = &view->groups[*(const int *)left];
    const struct sf_view_group *b = &view->groups[*(const int *)right];

    return a->level != b->level ? (int)a->level - (int)b->level : strverscmp(a->name, b->name);
}

static int compare_faults(const void *left, const void *right, void *context)
{
    const struct sf_view_fault *a = left;
    const struct sf_view_fault *b = right;
    int order = strverscmp(a->detail, b->detail);

    return order ? order : compare_nodes(&a->node, &b->node, context);
}

static void sort(struct sf_view *view, struct sf_view_set *set,
                 int (*compare)(const void *, const void *, void *))
{
    if (set->count)
        qsort_r(set->items, set->count, sizeof(*set->items), compare, view);
}

bool sf_view_node_able(const struct sf_view_node *node)
{
    return !node->why_not && node->state != SF_VIEW_DOWN;
}

void sf_view_finish(struct sf_view *view)
{
    for (int i = 0; i < view->group_count; i++) {
        struct sf_view_group *group = &view->groups[i];

        for (int k = 0; k < group->nodes.count; k++) {
            const struct sf_view_node *node = &view->nodes[group->nodes.items[k]];

            group->states[node->state]++;
            /* A map has only the faults of compute fabrics. */
            group->degraded += node->degraded && group->level != SF_VIEW_STORAGE;
            group->able += sf_view_node_able(node);
            group->ready += sf_view_node_able(node) && node->state == SF_VIEW_FREE;
        }
        sort(view, &group->nodes, compare_nodes);
        if (group->nodes.count)
            add_to(view, group->parent < 0 ? &view->roots : &view->groups[group->parent].children,
                   i);
    }
    for (int i = 0; i < view->group_count; i++)
        sort(view, &view->groups[i].children, compare_groups);
    sort(view, &view->roots, compare_groups);
    if (view->fault_count)
        qsort_r(view->faults, view->fault_count, sizeof(*view->faults), compare_faults, view);
}

const char *sf_view_state_key(enum sf_view_state state)
{
    static const char *const keys[SF_VIEW_STATE_COUNT] = {"unknown", "free", "mixed", "busy",
                                                          "down"};

    return keys[state];
}

void sf_view_hostlist(const struct sf_view *view, const struct sf_view_set *nodes,
                      bool (*test)(const struct sf_view_node *node), struct sf_text *text)
{
    int total = nodes ? nodes->count : view->node_count;
    const char **names = calloc(total + 1, sizeof(*names));
    int count = 0;

    for (int i = 0; names && i < total; i++) {
        const struct sf_view_node *node = &view->nodes[nodes ? nodes->items[i] : i];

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
    text->failed |= !names;
    free(names);
}

int sf_view_fault_nodes(const struct sf_view *view, int first, struct sf_text *text)
{
    struct sf_view_set nodes = {0};
    int end = first;

    for (; end < view->fault_count && view->faults[end].detail == view->faults[first].detail; end++)
        if (SF_APPEND(nodes.items, nodes.count))
            nodes.items[nodes.count - 1] = view->faults[end].node;
    sf_view_hostlist(view, &nodes, NULL, text);
    free(nodes.items);
    return end;
}

void sf_view_describe_fabric(const struct sf_view_group *fabric, struct sf_text *text)
{
    sf_text_printf(text, "%s%s", sf_layer_name(fabric->layer),
                   fabric->level == SF_VIEW_STORAGE ? " storage" : "");
    if (fabric->rails && fabric->gbps)
        sf_text_printf(text, ", %d x %d Gb/s", fabric->rails, fabric->gbps);
    else if (fabric->rails)
        sf_text_printf(text, ", %d rail%s", fabric->rails, sf_plural(fabric->rails));
    if (fabric->isolated_rails)
        sf_text_puts(text, ", isolated rails");
    if (fabric->reach != SF_REACH_OBSERVED)
        sf_text_printf(text, ", reachability %s", sf_reach_key(fabric->reach));
}

static void describe_most(const struct sf_view *view, enum sf_view_level level, const char *noun,
                          int *written, struct sf_text *text)
{
    const char *where = NULL;
    int most = 0;

    for (int i = 0; i < view->group_count; i++) {
        const struct sf_view_group *group = &view->groups[i];
        int count = view->live ? group->ready : group->able;

        if (group->level == level && count > most) {
            most = count;
            where = group->name;
        }
    }
    if (most)
        sf_text_printf(text, "%s %d in one %s (%s)", (*written)++ ? "," : "; at most", most, noun,
                       where);
}

void sf_view_describe_request(const struct sf_view *view, struct sf_text *text)
{
    int able = 0;
    int ready = 0;
    int written = 0;

    for (int i = 0; i < view->node_count; i++) {
        able += sf_view_node_able(&view->nodes[i]);
        ready += sf_view_node_able(&view->nodes[i]) && view->nodes[i].state == SF_VIEW_FREE;
    }
    sf_text_printf(text, "%d node%s can serve %s", able, sf_plural(able), view->request);
    if (view->live)
        sf_text_printf(text, ", and %d of them %s free", ready, ready == 1 ? "is" : "are");
    if (view->wish.network) {
        describe_most(view, SF_VIEW_FABRIC, "fabric", &written, text);
        if (view->wish.within == SF_WITHIN_POD)
            describe_most(view, SF_VIEW_POD, "pod", &written, text);
        describe_most(view, SF_VIEW_UNIT, "unit", &written, text);
    }
    if (view->wish.nvlink)
        describe_most(view, SF_VIEW_DOMAIN, "NVLink domain", &written, text);
    sf_text_puts(text, view->live ? "." : ". A map shows no GPUs, so only the network is judged.");
}
