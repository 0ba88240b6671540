/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/node/facts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define DEFAULT_PKEY 0x7fff
#define FULL_MEMBER 0x8000

static const char *name_at(const char *const *names, size_t count, size_t value)
{
    return value < count ? names[value] : "unknown";
}

const char *sf_distance_name(enum sf_distance distance)
{
    static const char *const names[] = {"unknown", "PIX", "PXB", "PHB", "NODE", "SYS"};

    return name_at(names, SF_COUNT(names), distance);
}

const char *sf_port_state_name(enum sf_port_state state)
{
    static const char *const names[] = {"unknown", "down", "initializing", "armed", "active"};

    return name_at(names, SF_COUNT(names), state);
}

const char *sf_port_kind_name(enum sf_port_kind kind)
{
    static const char *const names[] = {"data", "management", "smi", "virtual", "iwarp"};

    return name_at(names, SF_COUNT(names), kind);
}

const char *sf_gdr_name(enum sf_gdr gdr)
{
    static const char *const names[] = {"unknown", "none", "peermem", "dma-buf"};

    return name_at(names, SF_COUNT(names), gdr);
}

const char *sf_gpu_fabric_name(enum sf_gpu_fabric fabric)
{
    static const char *const names[] = {"unknown", "not-started", "in-progress", "failed", "ready"};

    return name_at(names, SF_COUNT(names), fabric);
}

/* Reads up to `digits` hex digits and the character after them, which must be `then`. */
static bool take_hex(const char **text, size_t digits, char then, unsigned *value)
{
    size_t length = strspn(*text, "0123456789abcdefABCDEF");

    if (length == 0 || length > digits || (*text)[length] != then)
        return false;
    *value = strtoul(*text, NULL, 16);
    *text += length;
    if (then)
        (*text)++;
    return true;
}

bool sf_pci_normalise(char pci[SF_PCI_SIZE], const char *text)
{
    unsigned domain, bus, device, function;

    if (!take_hex(&text, 8, ':', &domain) || !take_hex(&text, 2, ':', &bus) ||
        !take_hex(&text, 2, '.', &device) || !take_hex(&text, 2, '\0', &function))
        return false;
    snprintf(pci, SF_PCI_SIZE, "%04x:%02x:%02x.%x", domain, bus, device, function);
    return true;
}

uint32_t sf_pci_parse_model(const char *text)
{
    unsigned vendor, device;

    if (!take_hex(&text, 4, ':', &vendor) || !take_hex(&text, 4, '\0', &device))
        return 0;
    return vendor << 16 | device;
}

/* The lower of two figures, of which either may be unknown. */
static int lower(int a, int b)
{
    if (!a)
        return b;
    if (!b)
        return a;
    return MIN(a, b);
}

enum sf_distance sf_port_distance(const struct sf_facts *facts, int port)
{
    enum sf_distance best = SF_DISTANCE_UNKNOWN;

    for (int gpu = 0; gpu < facts->gpu_count; gpu++)
        best = lower(best, facts->ports[port].distance[gpu]);
    return best;
}

uint64_t sf_facts_nearest_ports(const struct sf_facts *facts, int gpu)
{
    enum sf_distance best = SF_DISTANCE_UNKNOWN;
    uint64_t ports = 0;

    for (int i = 0; i < facts->port_count; i++) {
        enum sf_distance distance = facts->ports[i].distance[gpu];

        if (distance == SF_DISTANCE_UNKNOWN || facts->ports[i].kind != SF_PORT_DATA)
            continue;
        if (best == SF_DISTANCE_UNKNOWN || distance < best) {
            best = distance;
            ports = 0;
        }
        if (distance == best)
            ports |= UINT64_C(1) << i;
    }
    return ports;
}

uint32_t sf_facts_peers(const struct sf_facts *facts, int gpu)
{
    const struct sf_gpu *self = &facts->gpus[gpu];
    uint32_t peers = 0;

    /* A GPU that is split into MIG devices has no peer-to-peer access, whatever its links say. */
    if (self->mig)
        return 0;
    for (int i = 0; i < facts->gpu_count; i++)
        if (i != gpu && !facts->gpus[i].mig && self->links[i] && facts->gpus[i].links[gpu])
            peers |= 1U << i;
    return peers;
}

int sf_facts_groups(const struct sf_facts *facts, uint32_t groups[SF_MAX_GPUS])
{
    uint32_t placed = 0;
    int count = 0;

    for (int first = 0; first < facts->gpu_count; first++) {
        uint32_t group = 0;

        if (placed & 1U << first)
            continue;
        for (uint32_t reached = 1U << first; reached != group;) {
            int next = __builtin_ctz(reached & ~group);

            group |= 1U << next;
            reached |= sf_facts_peers(facts, next);
        }
        groups[count++] = group;
        placed |= group;
    }
    return count;
}

void sf_facts_describe_group(const struct sf_facts *facts, uint32_t gpus,
                             struct sf_nvlink_group *group)
{
    *group = (struct sf_nvlink_group){.full = true};
    for (int i = 0; i < facts->gpu_count; i++) {
        const struct sf_gpu *gpu = &facts->gpus[i];
        uint32_t peers = sf_facts_peers(facts, i);

        if (!(gpus >> i & 1))
            continue;
        group->full &= (peers | 1U << i) == gpus;
        group->memory_mib += gpu->memory_mib;
        group->generation = lower(group->generation, gpu->nvlink_gen);
        for (int j = 0; j < facts->gpu_count; j++)
            if (peers >> j & 1)
                group->width = lower(group->width, gpu->links[j]);
    }
}

/* For a whole GPU whose GRES index fits in a mask. */
static void summarise_nvlinks(const struct sf_facts *facts, int index, struct sf_summary *summary)
{
    const struct sf_gpu *gpu = &facts->gpus[index];
    uint32_t peers = sf_facts_peers(facts, index);

    if (gpu->fabric != SF_GPU_FABRIC_UNKNOWN && gpu->fabric != SF_GPU_FABRIC_READY)
        summary->nvlink_fault = true;
    summary->nvlink_gen = lower(summary->nvlink_gen, gpu->nvlink_gen);
    summary->nvlink_mbps = lower(summary->nvlink_mbps, gpu->nvlink_mbps);
    summary->nvlinks[gpu->gres_index] = gpu->nvlinks;
    for (int i = 0; i < facts->gpu_count; i++) {
        int peer = facts->gpus[i].gres_index;

        if (peers & 1U << i && peer >= 0 && peer < SF_MAX_GPUS)
            summary->peers[gpu->gres_index] |= 1U << peer;
    }
}

static void summarise_gpus(const struct sf_facts *facts, struct sf_summary *summary)
{
    summary->nvlink_fault = *facts->nvml_error;
    for (int i = 0; i < facts->gpu_count; i++) {
        const struct sf_gpu *gpu = &facts->gpus[i];
        int end = gpu->gres_index + MAX(gpu->mig_devices, 1);

        if (gpu->gres_index < 0) {
            summary->unlisted_gpus++;
            continue;
        }
        /* MIG devices can number more than a mask holds; those past it are in no group. */
        if (end > summary->gpu_count)
            summary->gpu_count = MIN(end, SF_MAX_GPUS);
        if (!summary->gpu_model)
            summary->gpu_model = gpu->model;
        summary->gpu_mib = lower(summary->gpu_mib, gpu->memory_mib);
        if (!gpu->mig && gpu->gres_index < SF_MAX_GPUS)
            summarise_nvlinks(facts, i, summary);
    }
    SF_COPY(summary->domain, facts->domain);
}

static bool is_full_member(const struct sf_port *port, uint16_t pkey)
{
    for (int i = 0; i < port->pkey_count; i++)
        if (port->pkeys[i].value == (pkey | FULL_MEMBER))
            return true;
    return false;
}

static bool compute_ports_share(const struct sf_facts *facts, uint16_t pkey)
{
    for (int i = 0; i < facts->port_count; i++)
        if (facts->ports[i].compute && !is_full_member(&facts->ports[i], pkey))
            return false;
    return true;
}

/* Lists the partitions of all working rails. The first but the default names the network. */
static void summarise_pkeys(const struct sf_facts *facts, const struct sf_port *working,
                            struct sf_summary *summary)
{
    for (int i = 0; i < working->pkey_count && summary->pkey_count < SF_SUMMARY_PKEYS; i++) {
        uint16_t value = working->pkeys[i].value;
        uint16_t pkey = value & ~FULL_MEMBER;

        if (!(value & FULL_MEMBER) || !compute_ports_share(facts, pkey))
            continue;
        summary->pkeys[summary->pkey_count++] = pkey;
        if (pkey != DEFAULT_PKEY && !*summary->network)
            snprintf(summary->network, SF_NAME_SIZE, "pkey-%04x", value);
    }
}

static bool is_rail(const struct sf_port *port)
{
    return port->compute || port->dead_rail;
}

/*
 * A port that is down keeps its address but may lose its PKeys, and the name must not
 * change with a fault: so the subnet is the first rail's in any state, and the rest is taken from
 * the rails that work.
 */
static void summarise_network(const struct sf_facts *facts, enum sf_layer layer,
                              struct sf_summary *summary)
{
    const struct sf_layer_kind *kind = &sf_layer_kinds[layer];
    const struct sf_port *working = NULL;
    const char *subnet = "";

    for (int i = 0; i < facts->port_count; i++) {
        const struct sf_port *port = &facts->ports[i];

        if (!working && port->compute)
            working = port;
        if (!*subnet && is_rail(port))
            subnet = port->subnet;
    }
    if (kind->subnet_manager) {
        if (working)
            summarise_pkeys(facts, working, summary);
    } else if (kind->routed) {
        if (*subnet)
            snprintf(summary->network, SF_NAME_SIZE, "%s-%s", kind->key, subnet);
    } else if (layer != SF_LAYER_UNKNOWN) {
        SF_COPY(summary->network, kind->key);
    }
}

/*
 * NCCL uses GPUDirect only up to PXB. NVSwitch machines are built for it, and where they seem
 * farther a hypervisor hides the switches or the path is Grace's C2C link.
 */
static bool in_gdr_reach(const struct sf_facts *facts, int port)
{
    return facts->nvswitch || sf_port_distance(facts, port) <= SF_DISTANCE_PXB;
}

static void summarise_ports(const struct sf_facts *facts, struct sf_summary *summary)
{
    const struct sf_port *first_rail = NULL;

    for (int i = 0; i < facts->port_count; i++) {
        const struct sf_port *port = &facts->ports[i];
        bool rail = is_rail(port);

        if (!rail && (port->kind != SF_PORT_DATA || !sf_summary_word_ok(port->name)))
            continue;

        struct sf_summary_port *brief = &summary->ports[summary->port_count++];

        SF_COPY(brief->name, port->name);
        if (sf_layer_kinds[port->layer].subnet_manager)
            brief->guid = port->guid;
        brief->layer = port->layer;
        brief->gbps = port->gbps;
        brief->up = sf_port_is_up(port);
        brief->compute = rail;
        if (rail && !first_rail)
            first_rail = port;
        if (rail && facts->gdr >= SF_GDR_PEERMEM && in_gdr_reach(facts, i))
            summary->gdr = true;
    }
    if (!first_rail)
        return;
    summary->adapter_model = first_rail->model;
    summarise_network(facts, first_rail->layer, summary);
}

static void add_subnet(struct sf_summary *summary, const char *subnet)
{
    if (!*subnet || summary->subnet_count == SF_SUMMARY_SUBNETS)
        return;
    for (int i = 0; i < summary->subnet_count; i++)
        if (strcmp(summary->subnets[i], subnet) == 0)
            return;
    SF_COPY(summary->subnets[summary->subnet_count], subnet);
    summary->subnet_count++;
}

void sf_facts_summarise(const struct sf_facts *facts, struct sf_summary *summary)
{
    memset(summary, 0, sizeof(*summary));
    summarise_gpus(facts, summary);
    summarise_ports(facts, summary);
    for (int i = 0; i < facts->interface_count; i++)
        if (facts->interfaces[i].bootstrap)
            add_subnet(summary, facts->interfaces[i].subnet);
}
