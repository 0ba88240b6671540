/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/render/render.h"

static void add_names(const struct sf_view *view, const struct sf_view_set *nodes,
                      struct json_object *object)
{
    struct json_object *names = sf_json_add_array(object, "nodes");

    for (int i = 0; i < nodes->count; i++)
        json_object_array_add(names, json_object_new_string(view->nodes[nodes->items[i]].name));
}

static struct json_object *append_group(const struct sf_view *view,
                                        const struct sf_view_group *group,
                                        struct json_object *array)
{
    struct json_object *object = sf_json_append_object(array);

    sf_json_add_string(object, "name", group->name);
    add_names(view, &group->nodes, object);
    if (view->live)
        sf_json_add_int(object, "free", group->states[SF_VIEW_FREE]);
    sf_json_add_int(object, "degraded", group->degraded);
    if (view->request && group->level != SF_VIEW_STORAGE)
        sf_json_add_int(object, "able", group->able);
    if (view->request && view->live)
        sf_json_add_int(object, "ready", group->ready);
    return object;
}

static void append_fabric(const struct sf_view *view, const struct sf_view_group *fabric,
                          struct json_object *array)
{
    struct json_object *object = append_group(view, fabric, array);

    sf_json_add_string(object, "role", fabric->level == SF_VIEW_STORAGE ? "storage" : "compute");
    sf_json_add_string(object, "link_layer", sf_layer_key(fabric->layer));
    sf_json_add_string(object, "reach", sf_reach_key(fabric->reach));
    sf_json_add_int(object, "rails", fabric->rails);
    sf_json_add_int(object, "gbps", fabric->gbps);
    sf_json_add_bool(object, "isolated_rails", fabric->isolated_rails);
    struct json_object *units = sf_json_add_array(object, "units");

    for (int i = 0; i < fabric->children.count; i++) {
        const struct sf_view_group *pod = &view->groups[fabric->children.items[i]];

        for (int k = 0; k < pod->children.count; k++)
            sf_json_add_string(append_group(view, &view->groups[pod->children.items[k]], units),
                               "pod", pod->name);
    }
}

static const char *name_above(const struct sf_view *view, int group, int levels)
{
    for (; group >= 0 && levels > 0; levels--)
        group = view->groups[group].parent;
    return group < 0 ? NULL : view->groups[group].name;
}

static void append_node(const struct sf_view *view, const struct sf_view_node *node,
                        struct json_object *array)
{
    struct json_object *object = sf_json_append_object(array);

    sf_json_add_string(object, "name", node->name);
    sf_json_add_string(object, "state", sf_view_state_key(node->state));
    sf_json_add_string(object, "fabric", name_above(view, node->unit, 2));
    sf_json_add_string(object, "pod", name_above(view, node->unit, 1));
    sf_json_add_string(object, "unit", name_above(view, node->unit, 0));
    if (view->live) {
        sf_json_add_string(object, "nvlink_domain", name_above(view, node->domain, 0));
        sf_json_add_bool(object, "published", !node->unpublished);
    }
    sf_json_add_bool(object, "degraded", node->degraded);
    if (view->request) {
        sf_json_add_bool(object, "able", sf_view_node_able(node));
        sf_json_add_string(object, "reason", node->why_not);
    }
}

void sf_render_json(const struct sf_view *view, struct json_object *json)
{
    sf_json_add_string(json, "source", view->live ? "controller" : "map");
    sf_json_add_string(json, "request", view->request);
    struct json_object *fabrics = sf_json_add_array(json, "fabrics");
    struct json_object *domains = sf_json_add_array(json, "nvlink_domains");
    struct json_object *nodes = sf_json_add_array(json, "nodes");
    struct json_object *faults = sf_json_add_array(json, "faults");

    for (int i = 0; i < view->roots.count; i++) {
        const struct sf_view_group *root = &view->groups[view->roots.items[i]];

        if (root->level == SF_VIEW_DOMAIN)
            append_group(view, root, domains);
        else if (root->level != SF_VIEW_NO_FABRIC)
            append_fabric(view, root, fabrics);
    }
    for (int i = 0; i < view->node_count; i++)
        append_node(view, &view->nodes[i], nodes);
    for (int i = 0; i < view->fault_count; i++) {
        struct json_object *fault = sf_json_append_object(faults);

        sf_json_add_string(fault, "node", view->nodes[view->faults[i].node].name);
        sf_json_add_string(fault, "detail", view->faults[i].detail);
    }
}
