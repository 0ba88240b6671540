/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The view of a map alone: cabling and faults, but neither GPUs nor jobs. */
#include <stdio.h>
#include <string.h>

#include "tools/sfabric/render/overview.h"

/* The first groups are the map's fabrics, in its order. */
static void add_fabrics(struct sf_view *view, const struct sf_map *map)
{
    for (int i = 0; i < map->fabric_count; i++) {
        const struct sf_map_fabric *fabric = &map->fabrics[i];
        struct sf_view_group *group = sf_view_add_group(
            view, fabric->compute ? SF_VIEW_FABRIC : SF_VIEW_STORAGE, fabric->name, -1);

        group->layer = fabric->layer;
        group->reach = fabric->reach;
        group->isolated_rails = fabric->isolated_rails;
        group->rails = fabric->rails;
        group->gbps = fabric->gbps;
    }
}

static int find_pod(struct sf_view *view, const struct sf_map_unit *unit)
{
    const char *name = sf_view_keep(view, unit->pod);

    for (int i = view->group_count - 1; i >= 0; i--)
        if (view->groups[i].name == name && view->groups[i].parent == unit->fabric)
            return i;
    sf_view_add_group(view, SF_VIEW_POD, name, unit->fabric);
    return view->group_count - 1;
}

static void add_unit(struct sf_view *view, const struct sf_map *map, const struct sf_map_unit *unit)
{
    bool compute = map->fabrics[unit->fabric].compute;
    int group = unit->fabric;

    /* No job is placed by a storage fabric's units. */
    if (compute) {
        int pod = find_pod(view, unit);

        group = view->group_count;
        sf_view_add_group(view, SF_VIEW_UNIT, unit->name, pod)->uplink_percent =
            unit->uplink_percent;
    }
    for (int i = 0; i < unit->node_count; i++) {
        sf_view_join(view, group, unit->nodes[i]);
        if (compute)
            view->nodes[unit->nodes[i]].unit = group;
    }
}

static int compute_fabric(const struct sf_map *map, int node)
{
    return map->nodes[node].unit < 0 ? -1 : map->units[map->nodes[node].unit].fabric;
}

static int count_ports(const struct sf_map_node *node, int fabric, int least_gbps)
{
    int count = 0;

    for (int i = 0; i < node->port_count; i++)
        count += node->ports[i].fabric == fabric && node->ports[i].gbps >= least_gbps;
    return count;
}

static void add_fault(struct sf_view *view, const struct sf_map *map, int index)
{
    const struct sf_map_fault *fault = &map->faults[index];
    struct sf_view_node *node = &view->nodes[fault->node];
    struct sf_text text = {0};

    sf_text_printf(&text, "%s: %s", fault->kind, fault->detail ? fault->detail : "");
    sf_view_add_fault(view, fault->node, sf_text_get(&text));
    if (node->fault)
        sf_text_printf(&text, "; %s", node->fault);
    /* The list of faults has them all; this is only the node's label. */
    if (text.length < 1024 || !node->fault)
        node->fault = sf_view_keep(view, sf_text_get(&text));
    sf_text_free(&text);
    node->degraded = true;
}

static bool serves(const struct sf_map *map, int index, bool degraded,
                   const struct sf_request *request, struct sf_error *why)
{
    const struct sf_map_node *node = &map->nodes[index];
    int own = compute_fabric(map, index);

    if (!request || !request->network)
        return true;
    if (own < 0) {
        sf_error_set(why, "is on no compute fabric");
        return false;
    }
    const struct sf_map_fabric *fabric = &map->fabrics[own];
    int least = request->gbps ? request->gbps : degraded ? fabric->gbps : 0;
    /* An imported topology has no ports. */
    int rails = node->port_count ? count_ports(node, own, least) : fabric->rails;

    if (!sf_request_takes_layer(request, fabric->layer))
        sf_error_set(why, "has only %s", sf_layer_name(fabric->layer));
    else if (degraded && !request->rails)
        sf_error_set(why, "is degraded");
    else if (node->port_count && !rails)
        sf_error_set(why, "has no rail at %d Gb/s", least);
    else if (rails && rails < request->rails)
        sf_error_set(why, "has %d healthy rail%s", rails, sf_plural(rails));
    else
        return true;
    return false;
}

static void add_ports(struct sf_view_kind *kind, const struct sf_map *map, int index, int fabric,
                      bool nominal)
{
    const struct sf_map_node *node = &map->nodes[index];
    const struct sf_map_fabric *facts = &map->fabrics[fabric];
    int count = count_ports(node, fabric, 0);
    int gbps = nominal ? facts->gbps : 0;

    if (count && nominal && count < facts->rails)
        count = facts->rails;
    for (int i = 0; i < node->port_count; i++)
        if (node->ports[i].fabric == fabric && node->ports[i].gbps > gbps)
            gbps = node->ports[i].gbps;
    for (; count > 0 && kind->port_count < SF_MAX_PORTS; count--) {
        struct sf_view_port *port = &kind->ports[kind->port_count++];

        SF_COPY(port->name, facts->name);
        sf_text_sanitize(port->name, false);
        port->role = facts->compute ? "compute" : "storage";
        port->layer = facts->layer;
        port->gbps = gbps;
    }
}

static void classify(struct sf_view *view, const struct sf_map *map, int node)
{
    struct sf_view_kind kind;

    memset(&kind, 0, sizeof(kind));
    for (int compute = 1; compute >= 0; compute--)
        for (int fabric = 0; fabric < map->fabric_count; fabric++)
            if (map->fabrics[fabric].compute == compute)
                add_ports(&kind, map, node, fabric, view->nodes[node].fault != NULL);
    if (kind.port_count)
        sf_view_classify(view, node, &kind);
}

void sf_view_from_map(struct sf_view *view, const struct sf_map *map,
                      const struct sf_request *request)
{
    view->time = map->scanned;
    if (sf_view_start(view, map->node_count, map->fabric_count + 2 * map->unit_count + 1, request))
        return;
    for (; view->node_count < map->node_count; view->node_count++)
        view->nodes[view->node_count] =
            (struct sf_view_node){.name = sf_view_keep(view, map->nodes[view->node_count].name),
                                  .unit = -1,
                                  .domain = -1,
                                  .kind = -1};
    add_fabrics(view, map);
    for (int i = 0; i < map->unit_count; i++)
        add_unit(view, map, &map->units[i]);
    for (int i = 0; i < map->fault_count; i++)
        add_fault(view, map, i);
    sf_view_add_group(view, SF_VIEW_NO_FABRIC, "no fabric", -1);
    for (int i = 0; i < map->node_count; i++) {
        struct sf_error why;

        if (view->nodes[i].unit < 0)
            sf_view_join(view, view->group_count - 1, i);
        if (!serves(map, i, view->nodes[i].degraded, request, &why))
            view->nodes[i].why_not = sf_view_keep(view, why.text);
        classify(view, map, i);
    }
    sf_view_finish(view);
}
