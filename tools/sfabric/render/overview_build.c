/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The view of a running cluster, from what any user may ask the controller. */
#include <stdio.h>
#include <string.h>

#include "plugin/core/format/extra.h"
#include "tools/sfabric/render/overview.h"

/* Where each kind of group starts among the view's. Fabrics come first. */
struct bases {
    int pods;
    int units;
    int domains;
    int no_fabric;
};

static enum sf_view_state state_of(const node_info_t *node)
{
    uint32_t base = node->node_state & NODE_STATE_BASE;
    uint32_t withheld = NODE_STATE_DRAIN | NODE_STATE_FAIL | NODE_STATE_MAINT | NODE_STATE_RES |
                        NODE_STATE_INVALID_REG | NODE_STATE_POWERING_DOWN;

    /* A node that is off or starting does not respond, and is none the worse for it. */
    if (!(node->node_state & (NODE_STATE_POWERED_DOWN | NODE_STATE_POWERING_UP)))
        withheld |= NODE_STATE_NO_RESPOND;
    if (node->node_state & withheld)
        return SF_VIEW_DOWN;
    if (base == NODE_STATE_IDLE)
        return node->node_state & NODE_STATE_COMPLETING ? SF_VIEW_BUSY : SF_VIEW_FREE;
    if (base == NODE_STATE_MIXED)
        return SF_VIEW_MIXED;
    return base == NODE_STATE_ALLOCATED ? SF_VIEW_BUSY : SF_VIEW_DOWN;
}

static struct bases add_groups(struct sf_view *view, const struct sf_cluster *cluster)
{
    struct bases bases;

    for (int i = 0; i < cluster->fabric_count; i++) {
        const struct sf_fabric *fabric = &cluster->fabrics[i];
        struct sf_view_group *group = sf_view_add_group(view, SF_VIEW_FABRIC, fabric->name, -1);

        group->layer = fabric->layer;
        group->reach = fabric->reach;
        group->isolated_rails = fabric->isolated_rails;
    }
    bases.pods = view->group_count;
    for (int i = 0; i < cluster->pod_count; i++)
        sf_view_add_group(view, SF_VIEW_POD, cluster->pods[i].name, cluster->pods[i].fabric);
    bases.units = view->group_count;
    for (int i = 0; i < cluster->unit_count; i++) {
        const struct sf_unit *unit = &cluster->units[i];

        sf_view_add_group(view, SF_VIEW_UNIT, unit->name, bases.pods + unit->pod)->uplink_percent =
            unit->uplink_percent;
    }
    bases.domains = view->group_count;
    for (int i = 0; i < cluster->domain_count; i++)
        sf_view_add_group(view, SF_VIEW_DOMAIN, cluster->domains[i].name, -1);
    bases.no_fabric = view->group_count;
    sf_view_add_group(view, SF_VIEW_NO_FABRIC, "no fabric", -1);
    return bases;
}

static void add_port(struct sf_view_kind *kind, const char *name, const char *role,
                     enum sf_layer layer, int gbps)
{
    if (kind->port_count == SF_MAX_PORTS)
        return;
    struct sf_view_port *port = &kind->ports[kind->port_count++];

    SF_COPY(port->name, name);
    sf_text_sanitize(port->name, false);
    port->role = role;
    port->layer = layer;
    port->gbps = gbps;
}

static void add_other_ports(struct sf_view_kind *kind, const char *extra)
{
    struct sf_summary summary;
    int rails = kind->port_count;
    size_t length;
    const char *text = sf_extra_find(extra, SF_EXTRA_SUMMARY, &length);

    if (!text || sf_summary_parse(&summary, text, length, NULL) < 0)
        return;
    for (int i = 0; i < summary.port_count; i++) {
        const struct sf_summary_port *port = &summary.ports[i];
        int rail = 0;

        while (rail < rails && strcmp(kind->ports[rail].name, port->name) != 0)
            rail++;
        if (rail == rails)
            add_port(kind, port->name, "other", port->layer, port->up ? port->gbps : 0);
    }
}

static void classify(struct sf_view *view, const struct sf_cluster *cluster,
                     const struct sf_node *node, const node_info_t *info)
{
    struct sf_view_kind kind;
    char gres[128];

    memset(&kind, 0, sizeof(kind));
    /* Slurm appends the sockets, as "(S:0-1)", once a node has registered. */
    snprintf(gres, sizeof(gres), "%.*s", info->gres ? (int)strcspn(info->gres, "(") : 0,
             info->gres ? info->gres : "");
    kind.gres = gres[0] ? sf_view_keep(view, gres) : NULL;
    kind.gpus = *node->nominal_gpus;
    kind.in_domain = node->domain >= 0;
    kind.gdr = node->nominal_gdr;
    for (int i = 0; i < node->nominal_rails && node->fabric >= 0; i++) {
        char name[SF_NAME_SIZE];

        snprintf(name, sizeof(name), "rail %d", i);
        add_port(&kind, node->ports->names[i] ? node->ports->names[i] : name, "compute",
                 cluster->fabrics[node->fabric].layer, node->nominal_gbps);
    }
    add_other_ports(&kind, info->extra);
    sf_view_classify(view, view->node_count - 1, &kind);
}

/* Boyer and Moore's vote, for the rails and rate of most of a fabric's nodes. */
static void find_usual_rails(struct sf_view_group *fabric, const struct sf_cluster *cluster,
                             int index)
{
    int lead = 0;

    for (const struct sf_node *node = cluster->nodes; node < cluster->nodes + cluster->node_count;
         node++) {
        if (!node->name || node->fabric != index || !node->nominal_rails)
            continue;
        if (!lead) {
            fabric->rails = node->nominal_rails;
            fabric->gbps = node->nominal_gbps;
        }
        lead += fabric->rails == node->nominal_rails && fabric->gbps == node->nominal_gbps ? 1 : -1;
    }
}

void sf_view_from_cluster(struct sf_view *view, const struct sf_cluster *cluster,
                          const node_info_msg_t *nodes, const struct sf_request *request)
{
    int groups = cluster->fabric_count + cluster->pod_count + cluster->unit_count +
                 cluster->domain_count + 1;

    view->live = true;
    view->time = time(NULL);
    if (sf_view_start(view, cluster->node_count, groups, request) < 0)
        return;
    struct bases bases = add_groups(view, cluster);

    for (int i = 0; i < cluster->node_count; i++) {
        const struct sf_node *node = &cluster->nodes[i];
        int index = view->node_count;
        struct sf_error why;

        if (!node->name)
            continue;
        bool serves = !request || sf_cluster_node_serves(cluster, i, request, &why);

        view->nodes[view->node_count++] = (struct sf_view_node){
            .name = sf_view_keep(view, node->name),
            .state = state_of(&nodes->node_array[i]),
            .degraded = node->rails_degraded || node->nvlink_degraded || node->cannot_check,
            .unpublished = node->facts == SF_NODE_UNPUBLISHED || node->facts == SF_NODE_UNREADABLE,
            .fault = sf_view_keep(view, node->fault),
            .why_not = serves ? NULL : sf_view_keep(view, why.text),
            .unit = node->unit < 0 ? -1 : bases.units + node->unit,
            .domain = node->domain < 0 ? -1 : bases.domains + node->domain,
            .kind = -1,
        };
        sf_view_join(view, node->unit < 0 ? bases.no_fabric : bases.units + node->unit, index);
        sf_view_join(view, view->nodes[index].domain, index);
        if (node->fault)
            sf_view_add_fault(view, index, node->fault);
        if (!view->nodes[index].unpublished)
            classify(view, cluster, node, &nodes->node_array[i]);
    }
    for (int i = 0; i < cluster->fabric_count; i++)
        find_usual_rails(&view->groups[i], cluster, i);
    sf_view_finish(view);
}
