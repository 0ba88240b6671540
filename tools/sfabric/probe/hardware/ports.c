/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RDMA ports, from /sys/class/infiniband. */
#include <arpa/inet.h>
#include <endian.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/sfabric/probe/hardware/sources.h"

#define NODE_TYPE_IWARP 4
#define CAP_NO_SMI 0x400
#define STATE_ACTIVE_DEFER 5
#define MAX_GIDS 256
/* Tables are long and filled from the start; this many empty slots in a row end a search. */
#define MAX_GAP 16

bool sf_ports_name(struct sf_port *port, const char *device, int number)
{
    port->number = number;
    return SF_COPY(port->device, device) &&
           snprintf(port->name, sizeof(port->name), "%s:%d", device, number) < SF_NAME_SIZE;
}

enum sf_port_kind sf_ports_kind_by_name(const char *device)
{
    return strncmp(device, "smi", 3) == 0 ? SF_PORT_SMI : SF_PORT_DATA;
}

enum usefulness {
    NOT_FOR_DATA,
    DOWN,
    IN_USE,
};

static enum usefulness usefulness(const struct sf_port *port)
{
    if (port->kind != SF_PORT_DATA)
        return NOT_FOR_DATA;
    if (port->state == SF_PORT_DOWN)
        return DOWN;
    return IN_USE;
}

int sf_ports_add(struct sf_facts *facts, const struct sf_port *port, struct sf_error *error)
{
    struct sf_port *least = facts->ports;

    if (facts->port_count < SF_MAX_PORTS) {
        facts->ports[facts->port_count++] = *port;
        return 0;
    }
    for (int i = 1; i < SF_MAX_PORTS; i++)
        if (usefulness(&facts->ports[i]) <= usefulness(least))
            least = &facts->ports[i];
    if (usefulness(port) > usefulness(least))
        *least = *port;
    else if (usefulness(port) == IN_USE)
        return sf_fail(error, "the node has more than the limit of %d ports in use", SF_MAX_PORTS);
    return 0;
}

static bool is_efa(const struct sf_port *port)
{
    if (port->model)
        return port->model >> 16 == SF_VENDOR_AMAZON;
    /* Saved output does not show the vendor; udev gives these names to EFA devices. */
    return strncmp(port->device, "rdmap", 5) == 0 || strncmp(port->device, "efa_", 4) == 0;
}

enum sf_layer sf_ports_layer(const struct sf_port *port, const char *word)
{
    if (strcasecmp(word, "InfiniBand") == 0 || strcasecmp(word, "IB") == 0)
        return SF_LAYER_IB;
    if (strcasecmp(word, "Ethernet") == 0)
        return SF_LAYER_ROCE;
    if (is_efa(port))
        return SF_LAYER_EFA;
    return SF_LAYER_UNKNOWN;
}

void sf_ports_take_gid(struct sf_port *port, const char *gid)
{
    uint64_t halves[2];

    if (inet_pton(AF_INET6, gid, halves) == 1) {
        port->prefix = be64toh(halves[0]);
        port->guid = be64toh(halves[1]);
    }
}

static int compare_ports(const void *left, const void *right)
{
    const struct sf_port *a = left;
    const struct sf_port *b = right;

    if (*a->pci && !*b->pci)
        return -1;
    if (!*a->pci && *b->pci)
        return 1;

    int order = sf_pci_compare(a->pci, b->pci);

    if (!order)
        order = strverscmp(a->device, b->device);
    if (!order)
        order = a->number - b->number;
    return order;
}

void sf_ports_sort(struct sf_facts *facts)
{
    qsort(facts->ports, facts->port_count, sizeof(facts->ports[0]), compare_ports);
}

/* A figure from the file, or 0 if it is absent or absurd. */
static int figure(const char *root, const char *directory, const char *file, int max)
{
    long long value = sf_sysfs_number(root, 0, "%s/%s", directory, file);

    if (value < 0 || value > max)
        return 0;
    return (int)value;
}

static void read_pkeys(struct sf_port *port, const char *root, const char *directory)
{
    for (int index = 0, gap = 0; gap < MAX_GAP && port->pkey_count < SF_MAX_PKEYS; index++) {
        uint16_t value = sf_sysfs_number(root, 0, "%s/pkeys/%d", directory, index);

        if (!(value & 0x7fff)) {
            gap++;
            continue;
        }
        gap = 0;
        port->pkeys[port->pkey_count].index = index;
        port->pkeys[port->pkey_count].value = value;
        port->pkey_count++;
    }
}

/* The interface of the port's own PCI function, which is IPoIB's on InfiniBand. */
static void read_own_netdev(struct sf_port *port, const char *root)
{
    struct sf_sysfs_list names;

    sf_sysfs_list(root, &names, SF_SYSFS_RDMA "/%s/device/net", port->device);
    for (int i = 0; i < names.count && !*port->netdev; i++)
        if (sf_sysfs_number(root, 0, SF_SYSFS_RDMA "/%s/device/net/%s/dev_port", port->device,
                            names.names[i]) == port->number - 1)
            SF_COPY(port->netdev, names.names[i]);
    sf_sysfs_list_free(&names);
}

static void take_subnet(struct sf_port *port, const struct sf_facts *facts)
{
    for (int i = 0; i < facts->interface_count; i++)
        if (*facts->interfaces[i].subnet && !strcmp(facts->interfaces[i].name, port->netdev))
            SF_COPY(port->subnet, facts->interfaces[i].subnet);
}

/* RoCE runs over the interface that holds its address, which may be a bond or a VLAN. */
static void read_roce(struct sf_port *port, const struct sf_facts *facts, const char *root,
                      const char *directory)
{
    char text[SF_NAME_SIZE];

    for (int index = 0, gap = 0; gap < MAX_GAP && index < MAX_GIDS; index++) {
        struct in6_addr gid;

        sf_sysfs_text(root, text, sizeof(text), "%s/gids/%d", directory, index);
        if (inet_pton(AF_INET6, text, &gid) != 1 || IN6_IS_ADDR_UNSPECIFIED(&gid)) {
            gap++;
            continue;
        }
        gap = 0;
        if ((!*port->netdev || !IN6_IS_ADDR_LINKLOCAL(&gid)) &&
            sf_sysfs_text(root, text, sizeof(text), "%s/gid_attrs/ndevs/%d", directory, index))
            SF_COPY(port->netdev, text);
        take_subnet(port, facts);
        /* A capture may lack the prefix length; NCCL takes it to be 24 as well. */
        if (!*port->subnet && IN6_IS_ADDR_V4MAPPED(&gid))
            snprintf(port->subnet, sizeof(port->subnet), "%d.%d.%d.0/24", gid.s6_addr[12],
                     gid.s6_addr[13], gid.s6_addr[14]);
        if (*port->subnet)
            return;
    }
}

/* "400 Gb/sec (4X NDR)" */
static void read_rate(struct sf_port *port, const char *root, const char *directory)
{
    char text[SF_NAME_SIZE];

    sf_sysfs_text(root, text, sizeof(text), "%s/rate", directory);
    port->gbps = (uint16_t)strtoul(text, NULL, 10);

    const char *bracket = strchr(text, '(');

    if (bracket)
        port->width = (uint8_t)strtoul(bracket + 1, NULL, 10);
}

static void read_port(struct sf_port *port, const struct sf_facts *facts, const char *root)
{
    char directory[PATH_MAX];
    char text[SF_NAME_SIZE];

    snprintf(directory, sizeof(directory), SF_SYSFS_RDMA "/%s/ports/%d", port->device,
             port->number);

    int state = figure(root, directory, "state", STATE_ACTIVE_DEFER);

    port->state = MIN(state, SF_PORT_ACTIVE);
    port->phys_state = figure(root, directory, "phys_state", UINT8_MAX);
    read_rate(port, root, directory);
    sf_sysfs_text(root, text, sizeof(text), "%s/link_layer", directory);
    port->layer = sf_ports_layer(port, text);

    const struct sf_layer_kind *kind = &sf_layer_kinds[port->layer];

    if (kind->subnet_manager) {
        sf_sysfs_text(root, text, sizeof(text), "%s/gids/0", directory);
        sf_ports_take_gid(port, text);
        port->sm_lid = figure(root, directory, "sm_lid", UINT16_MAX);
        read_pkeys(port, root, directory);
    }
    if (port->layer == SF_LAYER_ROCE)
        read_roce(port, facts, root, directory);
    if (!*port->netdev)
        read_own_netdev(port, root);
    if (kind->routed && !*port->subnet)
        take_subnet(port, facts);
}

/* A tree that was copied with its links followed still has the address in uevent. */
static void read_uevent_address(struct sf_port *port, const char *root)
{
    static const char label[] = "PCI_SLOT_NAME=";
    char text[512] = "";

    sf_sysfs_bytes(root, text, sizeof(text) - 1, SF_SYSFS_RDMA "/%s/device/uevent", port->device);

    char *line = strstr(text, label);

    if (!line)
        return;
    line[strcspn(line, "\r\n")] = '\0';
    sf_pci_normalise(port->pci, line + strlen(label));
}

static void read_pci(struct sf_port *port, const char *root)
{
    char text[512];

    if (sf_sysfs_link(root, text, sizeof(text), SF_SYSFS_RDMA "/%s/device", port->device))
        sf_pci_normalise(port->pci, text);
    else
        read_uevent_address(port, root);
    snprintf(text, sizeof(text), "%s/device", port->device);
    port->model = sf_sysfs_pci_model(root, SF_SYSFS_RDMA, text);
}

static bool has_smi(const char *root, const char *device)
{
    return !(sf_sysfs_number(root, 0, SF_SYSFS_RDMA "/%s/ports/1/cap_mask", device) & CAP_NO_SMI);
}

/* A multi-plane adapter is two devices on one PCI function: the data one takes no SMPs. */
static bool is_smi(const char *root, const char *device)
{
    struct sf_sysfs_list siblings;
    bool found = false;

    if (sf_ports_kind_by_name(device) == SF_PORT_SMI)
        return true;
    sf_sysfs_list(root, &siblings, SF_SYSFS_RDMA "/%s/device/infiniband", device);
    if (siblings.count > 1 && has_smi(root, device))
        for (int i = 0; i < siblings.count; i++)
            if (!has_smi(root, siblings.names[i]))
                found = true;
    sf_sysfs_list_free(&siblings);
    return found;
}

/* A container may be given a virtual function alone, and then that is its rail. */
static bool is_beside_physical_function(const char *root, const char *device)
{
    struct sf_sysfs_list physical;
    char parent[SF_NAME_SIZE];

    if (!sf_sysfs_link(root, parent, sizeof(parent), SF_SYSFS_RDMA "/%s/device/physfn", device))
        return false;
    sf_sysfs_list(root, &physical, SF_SYSFS_RDMA "/%s/device/physfn/infiniband", device);

    bool beside = physical.count && sf_sysfs_exists(root, SF_SYSFS_RDMA "/%s", *physical.names);

    sf_sysfs_list_free(&physical);
    return beside;
}

static enum sf_port_kind read_kind(const char *root, const char *device)
{
    if (sf_sysfs_number(root, 0, SF_SYSFS_RDMA "/%s/node_type", device) == NODE_TYPE_IWARP)
        return SF_PORT_IWARP;
    if (is_smi(root, device))
        return SF_PORT_SMI;
    if (is_beside_physical_function(root, device))
        return SF_PORT_VIRTUAL;
    return SF_PORT_DATA;
}

static int read_device(struct sf_facts *facts, const char *root, const char *name,
                       struct sf_error *error)
{
    struct sf_port device = {.kind = read_kind(root, name)};
    struct sf_sysfs_list numbers;
    int status = 0;

    if (!sf_ports_name(&device, name, UINT16_MAX))
        return sf_fail(error, "the name of RDMA device \"%s\" is too long", name);
    read_pci(&device, root);
    sf_sysfs_list(root, &numbers, SF_SYSFS_RDMA "/%s/ports", name);
    for (int i = 0; i < numbers.count; i++) {
        struct sf_port port = device;
        int number;

        if (!sf_text_to_int(numbers.names[i], 1, UINT16_MAX, &number))
            continue;
        sf_ports_name(&port, name, number);
        read_port(&port, facts, root);
        sf_text_sanitize(port.name, false);
        sf_text_sanitize(port.device, false);
        sf_text_sanitize(port.netdev, false);
        status = sf_ports_add(facts, &port, error);
        if (status < 0)
            break;
    }
    sf_sysfs_list_free(&numbers);
    return status;
}

/* Whether any of the ports from `first` up to `end` is marked as managing an NVSwitch. */
static bool manages_nvswitch(const char *root, const struct sf_facts *facts, int first, int end)
{
    static const char mark[] = "SW_MNG";
    char vpd[4096];

    for (int i = first; i < end; i++) {
        ssize_t length = sf_sysfs_bytes(root, vpd, sizeof(vpd), SF_SYSFS_RDMA "/%s/device/vpd",
                                        facts->ports[i].device);

        if (length > 0 && memmem(vpd, length, mark, strlen(mark)))
            return true;
    }
    return false;
}

/*
 * Only some functions of the card that manages an NVSwitch say so, in product data that only root
 * can read and that firmware is slow to give. So only cards that could be that one are asked.
 */
static void find_management(struct sf_facts *facts, const char *root)
{
    for (int first = 0, end; first < facts->port_count; first = end) {
        const struct sf_port *port = &facts->ports[first];
        size_t slot = strcspn(port->pci, ".");

        for (end = first + 1; end < facts->port_count; end++)
            if (!slot || strncmp(port->pci, facts->ports[end].pci, slot) != 0)
                break;
        if (port->layer != SF_LAYER_IB || (end - first < 3 && port->gbps > 100))
            continue;
        if (!manages_nvswitch(root, facts, first, end))
            continue;
        for (int i = first; i < end; i++)
            facts->ports[i].kind = SF_PORT_MANAGEMENT;
    }
}

int sf_ports_read(struct sf_facts *facts, const char *root, struct sf_error *error)
{
    struct sf_sysfs_list devices;
    int status = 0;

    facts->ports_known = sf_sysfs_list(root, &devices, SF_SYSFS_RDMA) || !*root;
    for (int i = 0; i < devices.count; i++) {
        status = read_device(facts, root, devices.names[i], error);
        if (status < 0)
            break;
    }
    sf_sysfs_list_free(&devices);
    sf_ports_sort(facts);
    find_management(facts, root);
    return status;
}
