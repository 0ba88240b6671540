/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/node/facts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_PKEY 0x7fff
#define FULL_MEMBER 0x8000

#define NAME_OF(value, ...)                           \
    static const char *const names[] = {__VA_ARGS__}; \
    return (size_t)(value) < SF_COUNT(names) ? names[value] : "unknown"

const char *sf_distance_name(enum sf_distance distance)
{
    NAME_OF(distance, "unknown", "PIX", "PXB", "PHB", "NODE", "SYS");
}

const char *sf_port_state_name(enum sf_port_state state)
{
    NAME_OF(state, "unknown", "down", "initializing", "armed", "active");
}

const char *sf_port_kind_name(enum sf_port_kind kind)
{
    NAME_OF(kind, "data", "management", "smi", "virtual", "iwarp");
}

const char *sf_gdr_name(enum sf_gdr gdr)
{
    NAME_OF(gdr, "unknown", "none", "peermem", "dma-buf");
}

const char *sf_gpu_fabric_name(enum sf_gpu_fabric fabric)
{
    NAME_OF(fabric, "unknown", "not-started", "in-progress", "failed", "ready");
}

/* Reads up to `digits` hex digits and the character after them, which must be `then`. */
static bool take_hex(const char **text, size_t digits, char then, unsigned *value)
{
    size_t length = strspn(*text, "0123456789abcdefABCDEF");

    if (length == 0 || length > digits || (*text)[length] != then)
        return false;
    *value = strtoul(*text, NULL, 16);
    *text += length + (then != '\0');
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
    return !a || (b && b < a) ? b : a;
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

        if (!distance || facts->ports[i].kind != SF_PORT_DATA ||
            lower(best, distance) != (int)distance)
            continue;
        ports = (distance == best ? ports : 0) | UINT64_C(1) << i;
        best = distance;
    }
    return ports;
}

uint32_t sf_facts_peers(const struct sf_facts *facts, int gpu)
{
    const struct sf_gpu *self = &facts->gpus[gpu];
    uint32_t peers = 0;

    /* A GPU that is split into MIG devices has no peer-to-peer access, whatever its links say. */
    for (int i = 0; i < facts->gpu_count && !self->mig; i++)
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
        placed |= groups[count++] = group;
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

static void summarise_gpus(const struct sf_facts *facts, struct sf_summary *summary)
{
    summary->nvlink_fault = *facts->nvml_error;
    for (int i = 0; i < facts->gpu_count; i++) {
        const struct sf_gpu *gpu = &facts->gpus[i];
        int end = gpu->gres_index + (gpu->mig_devices ? gpu->mig_devices : 1);
        uint32_t peers = sf_facts_peers(facts, i);

        summary->unlisted_gpus += gpu->gres_index < 0;
        if (gpu->gres_index < 0)
            continue;
        /* MIG devices can number more than a mask holds; those past it are in no group. */
        if (end > summary->gpu_count)
            summary->gpu_count = lower(end, SF_MAX_GPUS);
        summary->gpu_model = summary->gpu_model ? summary->gpu_model : gpu->model;
        summary->gpu_mib = lower(summary->gpu_mib, gpu->memory_mib);
        if (gpu->mig || gpu->gres_index >= SF_MAX_GPUS)
            continue;
        summary->nvlink_fault |= gpu->fabric && gpu->fabric != SF_GPU_FABRIC_READY;
        summary->nvlink_gen = lower(summary->nvlink_gen, gpu->nvlink_gen);
        summary->nvlink_mbps = lower(summary->nvlink_mbps, gpu->nvlink_mbps);
        summary->nvlinks[gpu->gres_index] = gpu->nvlinks;
        for (int j = 0; j < facts->gpu_count; j++)
            if (peers & 1U << j && (unsigned)facts->gpus[j].gres_index < SF_MAX_GPUS)
                summary->peers[gpu->gres_index] |= 1U << facts->gpus[j].gres_index;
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

static void summarise_pkeys(const struct sf_facts *facts, const struct sf_port *first,
                            struct sf_summary *summary)
{
    for (int k = 0; k < first->pkey_count && summary->pkey_count < SF_SUMMARY_PKEYS; k++) {
        uint16_t pkey = first->pkeys[k].value & ~FULL_MEMBER;
        bool shared = first->pkeys[k].value & FULL_MEMBER;

        for (int i = 0; i < facts->port_count; i++)
            shared &= !facts->ports[i].compute || is_full_member(&facts->ports[i], pkey);
        if (shared)
            summary->pkeys[summary->pkey_count++] = pkey;
    }
}

/*
 * A port that is down keeps its address but may lose its PKeys, and the name must not
 * change with a fault: so the subnet is the first rail's in any state, and the rest is taken from
 * the rails that work.
 */
static void summarise_network(const struct sf_facts *facts, const struct sf_port *first,
                              struct sf_summary *summary)
{
    const struct sf_port *working = NULL;
    const char *subnet = "";

    for (const struct sf_port *port = first; port < facts->ports + facts->port_count; port++) {
        if (!port->compute && !port->dead_rail)
            continue;
        working = working || !port->compute ? working : port;
        subnet = *subnet ? subnet : port->subnet;
    }
    if (first->layer == SF_LAYER_EFA) {
        SF_COPY(summary->network, "efa");
    } else if (first->layer == SF_LAYER_ROCE && *subnet) {
        snprintf(summary->network, SF_NAME_SIZE, "roce-%s", subnet);
    } else if (first->layer == SF_LAYER_IB && working) {
        summarise_pkeys(facts, working, summary);
        for (int i = summary->pkey_count - 1; i >= 0; i--)
            if (summary->pkeys[i] != DEFAULT_PKEY)
                snprintf(summary->network, SF_NAME_SIZE, "pkey-%04x",
                         summary->pkeys[i] | FULL_MEMBER);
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

void sf_facts_summarise(const struct sf_facts *facts, struct sf_summary *summary)
{
    const struct sf_port *first = NULL;

    memset(summary, 0, sizeof(*summary));
    summarise_gpus(facts, summary);
    for (int i = 0; i < facts->port_count; i++) {
        const struct sf_port *port = &facts->ports[i];
        struct sf_summary_port *brief = &summary->ports[summary->port_count];
        bool rail = port->compute || port->dead_rail;

        if (!rail && (port->kind != SF_PORT_DATA || !sf_summary_word_ok(port->name)))
            continue;
        summary->port_count++;
        SF_COPY(brief->name, port->name);
        brief->guid = port->layer == SF_LAYER_IB ? port->guid : 0;
        brief->layer = port->layer;
        brief->gbps = port->gbps;
        brief->up = sf_port_is_up(port);
        brief->compute = rail;
        first = first || !rail ? first : port;
        summary->gdr |= rail && facts->gdr >= SF_GDR_PEERMEM && in_gdr_reach(facts, i);
    }
    if (first) {
        summary->adapter_model = first->model;
        summarise_network(facts, first, summary);
    }
    for (int i = 0; i < facts->interface_count; i++) {
        bool wanted = facts->interfaces[i].bootstrap && *facts->interfaces[i].subnet &&
                      summary->subnet_count < SF_SUMMARY_SUBNETS;

        for (int j = 0; j < summary->subnet_count; j++)
            wanted &= strcmp(summary->subnets[j], facts->interfaces[i].subnet) != 0;
        if (wanted)
            SF_COPY(summary->subnets[summary->subnet_count], facts->interfaces[i].subnet);
        summary->subnet_count += wanted;
    }
}
