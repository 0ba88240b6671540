/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/check/lists.h"

#include <stdlib.h>
#include <string.h>

#include "plugin/core/env/nccl_list.h"

/* A node's ports or its interfaces, as a list sees them. */
struct devices {
    const char *noun;
    int count;
    uint64_t usable;
    struct {
        const char *name;  /* what an entry is held against */
        const char *shown; /* with the port */
        int port;
    } items[SF_MAX_PORTS];
};

_Static_assert(SF_MAX_INTERFACES <= SF_MAX_PORTS, "struct devices holds either");

static void add_device(struct devices *devices, const char *name, const char *shown, int port,
                       bool usable)
{
    devices->items[devices->count].name = name;
    devices->items[devices->count].shown = shown;
    devices->items[devices->count].port = port;
    if (usable)
        devices->usable |= sf_bit(devices->count);
    devices->count++;
}

static uint64_t selected_by(const struct sf_nccl_list *list, const struct devices *devices)
{
    uint64_t selected = 0;

    for (int i = 0; i < devices->count; i++)
        if (sf_nccl_list_selects(list, devices->items[i].name, devices->items[i].port))
            selected |= sf_bit(i);
    return selected & devices->usable;
}

static uint64_t matched_by(const struct sf_nccl_entry *entry, bool exact,
                           const struct devices *devices)
{
    uint64_t matched = 0;

    for (int i = 0; i < devices->count; i++)
        if (sf_nccl_entry_matches(entry, exact, devices->items[i].name, devices->items[i].port))
            matched |= sf_bit(i);
    return matched;
}

/* Reports "BEFORE NAMES AFTER" if there is any device in `mask`. */
static void report(const struct sf_check *check, enum sf_finding_id id,
                   const struct sf_setting *setting, const struct devices *devices, uint64_t mask,
                   const char *before, const char *after)
{
    struct sf_text names = {0};

    if (!mask)
        return;
    for (int i = 0; i < devices->count; i++)
        if (mask & sf_bit(i))
            sf_text_printf(&names, "%s%s", names.length ? ", " : "", devices->items[i].shown);
    sf_check_setting(check, id, setting, "%s %s%s", before, sf_text_get(&names), after);
    sf_text_free(&names);
}

/* A device's whole name was meant for that device; a shorter one, such as mlx5, as a prefix. */
static void check_prefixes(const struct sf_check *check, const struct sf_setting *setting,
                           const struct sf_nccl_list *list, const struct devices *devices)
{
    uint64_t meant = 0;
    uint64_t matched = 0;

    for (int i = 0; i < list->count; i++) {
        uint64_t whole = matched_by(&list->entries[i], true, devices);
        uint64_t all = matched_by(&list->entries[i], list->exact, devices);

        meant |= whole ? whole : all;
        matched |= all;
    }

    uint64_t extra = matched & ~meant & devices->usable;

    if (list->exclude)
        report(check, SF_FINDING_LIST_PREFIX, setting, devices, extra, "also leaves out",
               ", because names are prefixes; start the list with ^= for whole names");
    else
        report(check, SF_FINDING_LIST_PREFIX, setting, devices, extra, "also matches",
               ", because names are prefixes; start the list with = for whole names");
}

static void check_unmatched(const struct sf_check *check, const struct sf_setting *setting,
                            const struct sf_nccl_list *list, const struct devices *devices)
{
    struct sf_text names = {0};

    if (list->exclude)
        return;
    for (int i = 0; i < list->count; i++)
        if (!(matched_by(&list->entries[i], list->exact, devices) & devices->usable))
            sf_text_printf(&names, "%s%s", names.length ? ", " : "", list->entries[i].name);
    if (names.length)
        sf_check_setting(check, SF_FINDING_LIST_UNMATCHED, setting,
                         "names %s, which no active %s matches; names differ between nodes, so "
                         "unset it",
                         sf_text_get(&names), devices->noun);
    sf_text_free(&names);
}

static bool parse(const struct sf_check *check, const struct sf_setting *setting,
                  struct sf_nccl_list *list, int limit)
{
    struct sf_error why;

    if (sf_nccl_list_parse(list, setting->value, limit, &why) == 0)
        return true;
    sf_check_setting(check, SF_FINDING_LIST_SYNTAX, setting, "is not read as it looks: %s",
                     why.text);
    return false;
}

void sf_check_nccl_hca(const struct sf_check *check, const struct sf_setting *setting)
{
    const struct sf_plan *plan = check->plan;
    struct devices ports = {.noun = "port"};
    uint64_t layers[SF_LAYER_COUNT] = {0};
    struct sf_nccl_list list;

    if (sf_check_needs_plugin(plan) || !(plan->request.network || plan->request.automatic))
        return;

    bool well_formed = parse(check, setting, &list, SF_NCCL_MAX_ADAPTERS);

    if (!plan->facts->ports_known)
        return;
    for (int i = 0; i < plan->facts->port_count; i++) {
        const struct sf_port *port = &plan->facts->ports[i];

        add_device(&ports, port->device, port->name, port->number, sf_port_is_up(port));
        layers[port->layer] |= sf_bit(i);
    }

    uint64_t selected = selected_by(&list, &ports);

    if (!selected) {
        sf_check_setting(check, SF_FINDING_HCA_NONE, setting,
                         "selects no active port, so NCCL falls back to TCP; unset it, and each "
                         "node gets its own list");
        return;
    }
    check_prefixes(check, setting, &list, &ports);
    if (well_formed)
        check_unmatched(check, setting, &list, &ports);
    if (selected & layers[SF_LAYER_IB])
        report(check, SF_FINDING_HCA_MIXED, setting, &ports, selected & layers[SF_LAYER_ROCE],
               "selects InfiniBand ports together with the Ethernet ports",
               ", which cannot connect to them; unset it");
    if (!plan->rail_count)
        return;
    report(check, SF_FINDING_HCA_FOREIGN, setting, &ports, selected & ~plan->rail_mask, "selects",
           ", which the job's rails do not include; unset it");
    report(check, SF_FINDING_HCA_PARTIAL, setting, &ports,
           plan->rail_mask & ports.usable & ~selected, "leaves out the rails",
           "; unset it, so that every task gets them all");
}

void sf_check_nccl_ifname(const struct sf_check *check, const struct sf_setting *setting)
{
    const struct sf_facts *facts = check->plan->facts;
    struct devices interfaces = {.noun = "interface"};
    uint64_t unfit = 0;
    struct sf_nccl_list list;

    if (!*setting->value)
        return;
    parse(check, setting, &list, SF_NCCL_MAX_INTERFACES);

    /* NCCL takes the first match in the kernel's order, where loopback comes first. */
    bool loopback = sf_nccl_list_selects(&list, "lo", -1);

    if (loopback)
        sf_check_setting(check, SF_FINDING_IFNAME_LOOPBACK, setting,
                         "lets NCCL pick the loopback interface, which no other node reaches; %s",
                         list.exclude ? "add lo to the list, or unset it" : "unset it");
    if (loopback || !facts->interfaces_known)
        return;
    for (int i = 0; i < facts->interface_count; i++) {
        const struct sf_interface *interface = &facts->interfaces[i];

        add_device(&interfaces, interface->name, interface->name, -1,
                   interface->up && *interface->address);
        if (!interface->bootstrap && interface != check->plan->interface)
            unfit |= sf_bit(i);
    }

    uint64_t selected = selected_by(&list, &interfaces);

    if (!selected) {
        sf_check_setting(check, SF_FINDING_IFNAME_NONE, setting,
                         "selects no interface that is up and has an address, so NCCL cannot "
                         "start; unset it");
        return;
    }
    check_prefixes(check, setting, &list, &interfaces);
    report(check, SF_FINDING_IFNAME_UNFIT, setting, &interfaces, selected & unfit, "selects",
           ", which other nodes may not reach; unset it");
}

static bool node_has(const struct sf_facts *facts, const char *name)
{
    for (int i = 0; i < facts->port_count; i++)
        if (strcmp(facts->ports[i].name, name) == 0 || strcmp(facts->ports[i].device, name) == 0)
            return true;
    for (int i = 0; i < facts->interface_count; i++)
        if (strcmp(facts->interfaces[i].name, name) == 0)
            return true;
    /* It may be among those that the probe could not list. */
    if (strchr(name, ':'))
        return !facts->ports_known;
    return !facts->interfaces_known;
}

void sf_check_plain_list(const struct sf_check *check, const struct sf_setting *setting)
{
    bool gloo = strncmp(setting->name, "GLOO", 4) == 0;
    bool ucx = strncmp(setting->name, "UCX", 3) == 0;
    struct sf_text unknown = {0};

    if (strpbrk(setting->value, "=*?") || (gloo && strchr(setting->value, '^'))) {
        sf_check_setting(check, SF_FINDING_LIST_SYNTAX, setting,
                         "is not read as it looks: unlike NCCL's lists it takes whole names, with "
                         "no =%s or wildcard",
                         gloo ? ", ^" : "");
        return;
    }
    if (*setting->value == '^' || (ucx && strcmp(setting->value, "all") == 0))
        return;

    char *copy = strdup(setting->value);

    for (char *rest = copy, *name; (name = strsep(&rest, ","));)
        if (*name && !node_has(check->plan->facts, name))
            sf_text_printf(&unknown, "%s%s", unknown.length ? ", " : "", name);
    if (unknown.length)
        sf_check_setting(check, SF_FINDING_LIST_UNMATCHED, setting,
                         "names %s, which this node does not have; names differ between nodes, so "
                         "unset it",
                         sf_text_get(&unknown));
    sf_text_free(&unknown);
    free(copy);
}
