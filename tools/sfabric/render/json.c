/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/render/render.h"

static void add_names(const struct sf_overview *overview, const struct sf_overview_set *nodes,
                      struct json_object *object)
{
    struct json_object *names = sf_json_add_array(object, "nodes");

    for (int i = 0; i < nodes->count; i++)
        json_object_array_add(names, json_object_new_string(overview->nodes[nodes->items[i]].name));
}

static struct json_object *append_group(const struct sf_overview *overview,
                                        const struct sf_overview_group *group,
                                        struct json_object *array)
{
    struct json_object *object = sf_json_append_object(array);

    sf_json_add_string(object, "name", group->name);
    add_names(overview, &group->nodes, object);
    if (overview->live)
        sf_json_add_int(object, "free", group->states[SF_OVERVIEW_FREE]);
    sf_json_add_int(object, "degraded", group->degraded);
    if (overview->request && group->level != SF_OVERVIEW_STORAGE)
        sf_json_add_int(object, "able", group->able);
    if (overview->request && overview->live)
        sf_json_add_int(object, "ready", group->ready);
    return object;
}

static void append_fabric(const struct sf_overview *overview,
                          const struct sf_overview_group *fabric, struct json_object *array)
{
    struct json_object *object = append_group(overview, fabric, array);

    sf_json_add_string(object, "role",
                       fabric->level == SF_OVERVIEW_STORAGE ? "storage" : "compute");
    sf_json_add_string(object, "link_layer", sf_layer_key(fabric->layer));
    sf_json_add_string(object, "reach", sf_reach_key(fabric->reach));
    sf_json_add_int(object, "rails", fabric->rails);
    sf_json_add_int(object, "gbps", fabric->gbps);
    sf_json_add_bool(object, "isolated_rails", fabric->isolated_rails);
    struct json_object *units = sf_json_add_array(object, "units");

    for (int i = 0; i < fabric->children.count; i++) {
        const struct sf_overview_group *pod = &overview->groups[fabric->children.items[i]];

        for (int k = 0; k < pod->children.count; k++)
            sf_json_add_string(
                append_group(overview, &overview->groups[pod->children.items[k]], units), "pod",
                pod->name);
    }
}

static const char *name_above(const struct sf_overview *overview, int group, int levels)
{
    for (; group >= 0 && levels > 0; levels--)
        group = overview->groups[group].parent;
    return group < 0 ? NULL : overview->groups[group].name;
}

static void append_node(const struct sf_overview *overview, const struct sf_overview_node *node,
                        struct json_object *array)
{
    struct json_object *object = sf_json_append_object(array);

    sf_json_add_string(object, "name", node->name);
    sf_json_add_string(object, "state", sf_overview_state_key(node->state));
    sf_json_add_string(object, "fabric", name_above(overview, node->unit, 2));
    sf_json_add_string(object, "pod", name_above(overview, node->unit, 1));
    sf_json_add_string(object, "unit", name_above(overview, node->unit, 0));
    if (overview->live) {
        sf_json_add_string(object, "nvlink_domain", name_above(overview, node->domain, 0));
        sf_json_add_bool(object, "published", !node->unpublished);
    }
    sf_json_add_bool(object, "degraded", node->degraded);
    if (overview->request) {
        sf_json_add_bool(object, "able", sf_overview_node_able(node));
        sf_json_add_string(object, "reason", node->why_not);
    }
}

void sf_render_json(const struct sf_overview *overview, struct json_object *json)
{
    sf_json_add_string(json, "source", overview->live ? "controller" : "map");
    sf_json_add_string(json, "request", overview->request);
    struct json_object *fabrics = sf_json_add_array(json, "fabrics");
    struct json_object *domains = sf_json_add_array(json, "nvlink_domains");
    struct json_object *nodes = sf_json_add_array(json, "nodes");
    struct json_object *faults = sf_json_add_array(json, "faults");

    for (int i = 0; i < overview->roots.count; i++) {
        const struct sf_overview_group *root = &overview->groups[overview->roots.items[i]];

        if (root->level == SF_OVERVIEW_DOMAIN)
            append_group(overview, root, domains);
        else if (root->level != SF_OVERVIEW_NO_FABRIC)
            append_fabric(overview, root, fabrics);
    }
    for (int i = 0; i < overview->node_count; i++)
        append_node(overview, &overview->nodes[i], nodes);
    for (int i = 0; i < overview->fault_count; i++) {
        struct json_object *fault = sf_json_append_object(faults);

        sf_json_add_string(fault, "node", overview->nodes[overview->faults[i].node].name);
        sf_json_add_string(fault, "detail", overview->faults[i].detail);
    }
}
