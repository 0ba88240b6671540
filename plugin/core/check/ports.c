/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A node's rails, and the addresses by which other nodes reach them. */
#include <inttypes.h>
#include <string.h>

#include "plugin/core/check/check.h"

#define PHYS_DISABLED 3

static void report_down(const struct sf_check *check, int index)
{
    const struct sf_port *port = &check->plan->facts->ports[index];
    const char *state = "down";
    const char *advice = "check its cable and its switch port";

    if (port->state != SF_PORT_DOWN) {
        state = port->state == SF_PORT_INIT ? "initializing" : "armed";
        advice = "it has a link, so check the subnet manager";
    } else if (port->phys_state == PHYS_DISABLED) {
        state = "down (disabled)";
        advice = "enable the port, or reset the adapter";
    }
    sf_check_node(check, SF_FINDING_PORT_DOWN, sf_bit(index), "%s is %s, expected active; %s",
                  port->name, state, advice);
}

static void check_listed(const struct sf_check *check)
{
    for (const char *name = check->plan->group->ports; *name;) {
        size_t length = strcspn(name, ",");

        if (sf_plan_find_port(check->plan->facts, name, length) < 0)
            sf_check_node(check, SF_FINDING_PORT_MISSING, 0,
                          "%.*s is gone, though the job was placed on it; look for the adapter in "
                          "lspci and dmesg",
                          (int)length, name);
        name += length;
        if (*name == ',')
            name++;
    }
}

static void check_count(const struct sf_check *check)
{
    const struct sf_plan *plan = check->plan;
    int wanted = plan->verdict->rails;
    int present = __builtin_popcountll(plan->needed);
    const char *kind = sf_layer_name(sf_request_layer(&plan->request));

    if (!wanted && check->declared)
        wanted = check->declared->rails;
    if (!wanted && plan->request.network)
        wanted = 1;
    /* A rail that is there but dead has a finding of its own. */
    if (present < wanted)
        sf_check_node(check, SF_FINDING_RAILS_FEW, 0,
                      "has %d healthy %s rail%s, expected %s%d; sfabric probe says why each port "
                      "is left out",
                      plan->rail_count, kind, sf_plural(plan->rail_count),
                      plan->group ? "" : "at least ", wanted);
}

/* The fastest rail stands for what the others should be. NULL if none is up. */
static const struct sf_port *best_rail(const struct sf_plan *plan)
{
    const struct sf_port *best = NULL;

    for (int i = 0; i < plan->rail_count; i++) {
        const struct sf_port *port = &plan->facts->ports[plan->rails[i]];

        if (sf_port_is_up(port) && (!best || port->gbps > best->gbps))
            best = port;
    }
    return best;
}

static void check_rate(const struct sf_check *check, int index, const struct sf_port *best)
{
    const struct sf_port *port = &check->plan->facts->ports[index];
    int wanted = check->plan->verdict->gbps;

    if (!wanted && check->declared)
        wanted = check->declared->gbps;
    if (!wanted && best)
        wanted = best->gbps;
    if (!port->gbps || port->gbps >= wanted)
        return;
    if (best && port->width && port->width < best->width)
        sf_check_node(check, SF_FINDING_PORT_WIDTH, sf_bit(index),
                      "%s runs on %d of %d lanes, at %d Gb/s, expected %d; reseat or replace its "
                      "cable",
                      port->name, port->width, best->width, port->gbps, wanted);
    else
        sf_check_node(check, SF_FINDING_PORT_SLOW, sf_bit(index),
                      "%s runs at %d Gb/s, expected %d; check its cable and the speed of its "
                      "switch port",
                      port->name, port->gbps, wanted);
}

void sf_check_rails(const struct sf_check *check)
{
    const struct sf_plan *plan = check->plan;
    const struct sf_port *best = best_rail(plan);

    if (!plan->facts->ports_known || !(plan->request.network || plan->request.automatic))
        return;
    if (plan->group && *plan->group->ports)
        check_listed(check);
    else if (plan->verdict->node_count > 1)
        check_count(check);

    for (int i = 0; i < plan->facts->port_count; i++) {
        const struct sf_port *port = &plan->facts->ports[i];

        if (!(plan->needed & sf_bit(i)))
            continue;
        if (!sf_port_is_up(port))
            report_down(check, i);
        else if (plan->layer && port->layer && port->layer != plan->layer)
            sf_check_node(check, SF_FINDING_PORT_LAYER, sf_bit(i),
                          "%s is %s, but the job's other rails are %s; set its link type back",
                          port->name, sf_layer_name(port->layer), sf_layer_name(plan->layer));
        else
            check_rate(check, i, best);
    }
}

void sf_check_counters(const struct sf_check *check)
{
    for (int rail = 0; rail < check->plan->rail_count; rail++) {
        int index = check->plan->rails[rail];
        struct sf_text risen = {0};

        for (int i = 0; i < SF_HOST_COUNTERS; i++)
            if (check->host->risen[index][i])
                sf_text_printf(&risen, "%s%s +%" PRIu64, risen.length ? ", " : "",
                               sf_host_counter_names[i], check->host->risen[index][i]);
        if (risen.length)
            sf_check_node(check, SF_FINDING_PORT_ERRORS, sf_bit(index),
                          "%s has new errors since the last health check (%s), expected none; "
                          "clean or replace its cable",
                          check->plan->facts->ports[index].name, sf_text_get(&risen));
        sf_text_free(&risen);
    }
}

void sf_check_pkeys(const struct sf_check *check)
{
    const struct sf_plan *plan = check->plan;
    uint64_t known = 0;
    uint64_t outside = 0;
    uint64_t elsewhere = 0;
    struct sf_text names = {0};

    if (!sf_layer_kinds[plan->layer].subnet_manager)
        return;
    for (int i = 0; i < plan->rail_count; i++) {
        const struct sf_port *port = &plan->facts->ports[plan->rails[i]];
        int index = plan->pkey ? sf_plan_pkey_index(port, plan->pkey) : -1;

        if (!port->pkey_count || !sf_port_is_up(port))
            continue;
        known |= sf_bit(plan->rails[i]);
        if (index < 0)
            outside |= sf_bit(plan->rails[i]);
        else if (plan->pkey_index >= 0 && index != plan->pkey_index)
            elsewhere |= sf_bit(plan->rails[i]);
    }
    sf_plan_name_ports(plan->facts, outside ? outside : elsewhere, &names);
    if (known && !plan->pkey)
        sf_check_node(check, SF_FINDING_PKEY_MISSING, known,
                      "no partition has all of %s as full members; check the subnet manager's "
                      "partitions",
                      sf_text_get(&names));
    else if (outside)
        sf_check_node(check, SF_FINDING_PKEY_MISSING, outside,
                      "%s: not a full member of partition 0x%04x, which the job's rails share; "
                      "check the subnet manager's partitions",
                      sf_text_get(&names), (unsigned)plan->pkey);
    else if (elsewhere)
        sf_check_node(check, SF_FINDING_PKEY_INDEX, elsewhere,
                      "%s: partition 0x%04x is not at index %d, as on the first rail, and NCCL "
                      "takes one index for all; have the subnet manager order the tables alike",
                      sf_text_get(&names), (unsigned)plan->pkey, plan->pkey_index);
    sf_text_free(&names);
}

static void check_interface(const struct sf_check *check)
{
    const struct sf_plan *plan = check->plan;

    if (plan->interface || !plan->facts->interfaces_known || plan->verdict->node_count == 1)
        return;
    if (plan->verdict->policy.interface)
        sf_check_node(check, SF_FINDING_INTERFACE_MISSING, plan->needed,
                      "the bootstrap interface %s is down or absent; bring it up, or correct "
                      "Interface= in fabric.conf",
                      plan->verdict->policy.interface);
    else if (*plan->verdict->subnet)
        sf_check_node(check, SF_FINDING_INTERFACE_MISSING, 0,
                      "no interface is up on %s, the network that the job's nodes share; bring it "
                      "up",
                      plan->verdict->subnet);
    else if (plan->request.network)
        sf_check_node(check, SF_FINDING_INTERFACE_UNKNOWN, 0,
                      "no interface is up with a routable address, so NCCL may not reach the "
                      "other nodes; name one with Interface= in fabric.conf");
}

void sf_check_addresses(const struct sf_check *check)
{
    uint64_t ports = check->host->no_routable_gid & check->plan->rail_mask;
    struct sf_text names = {0};

    check_interface(check);
    sf_plan_name_ports(check->plan->facts, ports, &names);
    if (ports)
        sf_check_node(check, SF_FINDING_GID_MISSING, ports,
                      "%s: no RoCE v2 GID but link-local ones, so traffic cannot cross a router; "
                      "give each rail's interface an IP address",
                      sf_text_get(&names));
    sf_text_free(&names);
}

void sf_check_unused_ports(const struct sf_check *check)
{
    const struct sf_plan *plan = check->plan;

    if (!plan->whole_node)
        return;
    for (int i = 0; i < plan->facts->port_count; i++) {
        const struct sf_port *port = &plan->facts->ports[i];

        if (!port->compute && !port->dead_rail && sf_port_is_up(port))
            sf_check_node(check, SF_FINDING_PORT_UNUSED, 0, "%s is not a rail: %s", port->name,
                          port->reason);
    }
}
