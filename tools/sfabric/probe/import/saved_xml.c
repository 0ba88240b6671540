/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A machine that hwloc has saved as XML. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "plugin/core/util/child.h"
#include "tools/sfabric/probe/hardware/cores.h"
#include "tools/sfabric/probe/hardware/sources.h"
#include "tools/sfabric/probe/import/readers.h"

#define CLASS_INFINIBAND 0x0207
#define FORMAT_3_OPENFABRICS 32 /* osdev_type became a set of bits */
#define MAX_NVLINKS 18

static void name_pci(char pci[SF_PCI_SIZE], const struct hwloc_pcidev_attr_s *device)
{
    snprintf(pci, SF_PCI_SIZE, "%04x:%02x:%02x.%x", device->domain, device->bus, device->dev,
             device->func);
}

static uint32_t model_of(hwloc_obj_t device)
{
    return (uint32_t)device->attr->pcidev.vendor_id << 16 | device->attr->pcidev.device_id;
}

static void find_path(hwloc_topology_t topology, const char *pci, struct sf_pci_path *path)
{
    hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(topology, pci);
    hwloc_obj_t above[SF_MAX_BRIDGES];
    int count = 0;

    *path = (struct sf_pci_path){.numa = -1};
    if (!device)
        return;
    for (hwloc_obj_t at = device->parent; at && at->type == HWLOC_OBJ_BRIDGE; at = at->parent) {
        const struct hwloc_bridge_attr_s *bridge = &at->attr->bridge;

        if (bridge->upstream_type == HWLOC_OBJ_BRIDGE_HOST) {
            snprintf(path->host_bridge, SF_PCI_SIZE, "%04x:%02x", bridge->downstream.pci.domain,
                     bridge->downstream.pci.secondary_bus);
            if (at->parent->parent && at->parent->nodeset)
                path->numa = hwloc_bitmap_first(at->parent->nodeset);
        } else if (count < SF_MAX_BRIDGES) {
            above[count++] = at;
        }
    }
    path->count = count;
    for (int i = 0; i < count; i++)
        name_pci(path->bridges[i], &above[count - 1 - i]->attr->bridge.upstream.pci);
}

static const char *info(hwloc_obj_t object, const char *name)
{
    const char *value = hwloc_obj_get_info_by_name(object, name);

    return value ? value : "";
}

static const char *port_info(hwloc_obj_t object, int number, const char *what)
{
    char name[32];

    snprintf(name, sizeof(name), "Port%d%s", number, what);
    return info(object, name);
}

static int read_gpus(struct sf_facts *facts, hwloc_topology_t topology, struct sf_error *error)
{
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(topology, device));) {
        char pci[SF_PCI_SIZE];
        struct sf_gpu *gpu;

        /* A machine saved without its I/O devices shows nothing of them. */
        facts->gpus_known = facts->ports_known = true;
        if (!sf_gpus_is_gpu(model_of(device), device->attr->pcidev.class_id))
            continue;
        name_pci(pci, &device->attr->pcidev);
        gpu = sf_gpus_add(facts, pci, error);
        if (!gpu)
            return -1;
        gpu->model = model_of(device);
        sf_cores_set(gpu, topology, hwloc_get_non_io_ancestor_obj(topology, device)->cpuset);
        SF_COPY(gpu->name, info(device, "PCIDevice"));
        for (hwloc_obj_t child = device->io_first_child; child; child = child->next_sibling) {
            if (*info(child, "GPUModel"))
                SF_COPY(gpu->name, info(child, "GPUModel"));
            if (strncmp(info(child, "NVIDIAUUID"), "GPU-", 4) == 0)
                SF_COPY(gpu->uuid, info(child, "NVIDIAUUID"));
        }
        sf_text_sanitize(gpu->name, false);
        sf_text_sanitize(gpu->uuid, false);
    }
    return 0;
}

/* The XML has no link layer, but only InfiniBand has LIDs, or that PCI class. */
static void read_port(struct sf_port *port, hwloc_obj_t device)
{
    const char *lid = port_info(device, port->number, "LID");
    bool on_pci = device->parent->type == HWLOC_OBJ_PCI_DEVICE;
    int state;

    if (on_pci) {
        name_pci(port->pci, &device->parent->attr->pcidev);
        port->model = model_of(device->parent);
    }
    if (sf_text_to_int(port_info(device, port->number, "State"), 1, SF_PORT_ACTIVE, &state))
        port->state = state;
    port->layer = sf_ports_layer(port, "");
    if (port->layer)
        return;
    if (strtoul(lid, NULL, 16) ||
        (on_pci && device->parent->attr->pcidev.class_id == CLASS_INFINIBAND)) {
        port->layer = SF_LAYER_IB;
        sf_ports_take_gid(port, port_info(device, port->number, "GID0"));
    } else if (*lid && port->state == SF_PORT_ACTIVE) {
        port->layer = SF_LAYER_ROCE;
    }
}

static bool is_rdma_device(hwloc_obj_t device, bool format_3)
{
    unsigned type = device->attr->osdev.type;

    if (format_3)
        return type & FORMAT_3_OPENFABRICS;
    return type == HWLOC_OBJ_OSDEV_OPENFABRICS;
}

static int read_ports(struct sf_facts *facts, hwloc_topology_t topology, bool format_3,
                      struct sf_error *error)
{
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_osdev(topology, device));) {
        if (!device->name || !is_rdma_device(device, format_3))
            continue;
        sf_text_sanitize(device->name, false);
        for (int number = 1; number == 1 || *port_info(device, number, "State"); number++) {
            struct sf_port port = {.kind = sf_ports_kind_by_name(device->name)};

            if (!sf_ports_name(&port, device->name, number))
                return sf_fail(error, "the name of RDMA device \"%s\" is too long", device->name);
            read_port(&port, device);
            if (sf_ports_add(facts, &port, error) < 0)
                return -1;
        }
    }
    return 0;
}

#if HWLOC_API_VERSION >= 0x20100
static int gpu_of(const struct sf_facts *facts, hwloc_obj_t object)
{
    char pci[SF_PCI_SIZE];

    if (!object || object->type != HWLOC_OBJ_OS_DEVICE ||
        object->parent->type != HWLOC_OBJ_PCI_DEVICE)
        return -1;
    name_pci(pci, &object->parent->attr->pcidev);
    for (int i = 0; i < facts->gpu_count; i++)
        if (strcmp(facts->gpus[i].pci, pci) == 0)
            return i;
    return -1;
}

/* MB/s per link: 20,000 for the first generation, and 25,000 or twice that for later ones. */
static unsigned link_rate(const struct hwloc_distances_s *matrix, unsigned row)
{
    hwloc_uint64_t total = 0;

    for (unsigned column = 0; column < matrix->nbobjs; column++)
        if (column != row)
            total += matrix->values[(size_t)row * matrix->nbobjs + column];
    if (total % 25000)
        return 20000;
    if (total > MAX_NVLINKS * 25000UL)
        return 50000;
    return 25000;
}

/* Reads one GPU's row of the matrix. Returns how many of its links go to switches. */
static int read_row(struct sf_facts *facts, struct sf_gpu *gpu,
                    const struct hwloc_distances_s *matrix, unsigned row)
{
    const hwloc_uint64_t *mbps = matrix->values + (size_t)row * matrix->nbobjs;
    unsigned rate = link_rate(matrix, row);
    int switched = 0;

    for (unsigned column = 0; column < matrix->nbobjs; column++) {
        hwloc_obj_t other = matrix->objs[column];
        int peer = gpu_of(facts, other);
        int links = 0;

        if (column != row)
            links = (int)((mbps[column] + rate - 1) / rate % 64);
        gpu->nvlinks = (uint8_t)(gpu->nvlinks + links);
        if (peer >= 0)
            gpu->links[peer] = links;
        else if (other && other->type == HWLOC_OBJ_PCI_DEVICE)
            switched += links;
    }
    return switched;
}

/* The matrix is read raw: hwloc's own closure erases direct links where there is no switch. */
static void read_nvlinks(struct sf_facts *facts, hwloc_topology_t topology)
{
    struct hwloc_distances_s *matrix = NULL;
    int switched[SF_MAX_GPUS] = {0};
    unsigned count = 1;

    if (hwloc_distances_get_by_name(topology, "NVLinkBandwidth", &count, &matrix, 0) < 0 || !count)
        return;
    facts->nvlink_known = true;
    for (unsigned row = 0; row < matrix->nbobjs; row++) {
        int gpu = gpu_of(facts, matrix->objs[row]);

        if (gpu >= 0)
            switched[gpu] += read_row(facts, &facts->gpus[gpu], matrix, row);
    }
    hwloc_distances_release(topology, matrix);
    sf_gpus_join_switched(facts, switched);
}
#else
#define read_nvlinks(facts, topology) /* this hwloc cannot read that matrix */
#endif

static void measure_distances(struct sf_facts *facts, hwloc_topology_t topology)
{
    struct sf_pci_path gpus[SF_MAX_GPUS];
    struct sf_pci_path port;

    for (int i = 0; i < facts->gpu_count; i++)
        find_path(topology, facts->gpus[i].pci, &gpus[i]);
    for (int i = 0; i < facts->port_count; i++) {
        find_path(topology, facts->ports[i].pci, &port);
        for (int gpu = 0; gpu < facts->gpu_count; gpu++)
            facts->ports[i].distance[gpu] = sf_pci_distance(&gpus[gpu], &port);
    }
}

static int read_xml(struct sf_facts *facts, const char *xml, bool format_3, struct sf_error *error)
{
    hwloc_topology_t topology;
    int status = -1;

    if (hwloc_topology_init(&topology) < 0)
        return sf_fail_memory(error);
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM);
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL);
    if (hwloc_topology_set_xmlbuffer(topology, xml, (int)strlen(xml) + 1) < 0 ||
        hwloc_topology_load(topology) < 0) {
        sf_error_set(error, "hwloc " HWLOC_VERSION " cannot read this XML; "
                            "HWLOC_XML_VERBOSE=1 makes it say why");
        goto out;
    }
    if (read_gpus(facts, topology, error) < 0 || read_ports(facts, topology, format_3, error) < 0)
        goto out;
    SF_COPY(facts->host, info(hwloc_get_root_obj(topology), "HostName"));
    sf_text_sanitize(facts->host, false);
    read_nvlinks(facts, topology);
    measure_distances(facts, topology);
    status = 0;
out:
    hwloc_topology_destroy(topology);
    return status;
}

/* In memory that is shared with the child process. */
struct xml_reading {
    const char *xml;
    bool format_3;
    struct sf_facts facts;
    struct sf_error error;
    int status;
};

static int run_reading(void *argument)
{
    struct xml_reading *reading = argument;

    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    reading->status = read_xml(&reading->facts, reading->xml, reading->format_3, &reading->error);
    return 0;
}

/* hwloc trusts its XML, and aborts on some that is wrong; so a child process reads it. */
static int read_xml_in_child(struct sf_facts *facts, const char *xml, bool format_3,
                             struct sf_error *error)
{
    struct xml_reading *reading =
        mmap(NULL, sizeof(*reading), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct sf_child child;

    if (reading == MAP_FAILED)
        return sf_fail_memory(error);
    reading->xml = xml;
    reading->format_3 = format_3;
    /* What stays if the child aborts. */
    reading->status =
        sf_fail(&reading->error, "hwloc " HWLOC_VERSION " finds this XML inconsistent");
    if (sf_child_fork(&child, run_reading, reading, NULL) < 0)
        sf_error_set(&reading->error, "cannot start a process to read it: %s", strerror(errno));
    else
        sf_child_wait(&child, SF_CHILD_NO_DEADLINE);

    int status = reading->status;

    *facts = reading->facts;
    *error = reading->error;
    munmap(reading, sizeof(*reading));
    return status;
}

static void blank_comments(char *text)
{
    for (char *start; (start = strstr(text, "<!--"));) {
        char *end = strstr(start, "-->");

        if (!end)
            return;
        text = end + strlen("-->");
        memset(start, ' ', text - start);
    }
}

/* hwloc's built-in parser takes no comments, and nothing around the document. */
int sf_saved_read_xml(struct sf_facts *facts, char *text, const char *path, struct sf_error *error)
{
    static const char closing[] = "</topology>";
    static const char version_3[] = "<topology version=\"3.";
    struct sf_error why;

    blank_comments(text);

    char *start = strstr(text, "<topology");

    if (!start)
        return 0;

    char *end = strstr(start, closing);

    if (!end)
        return sf_fail(error, "%s: the XML is cut short: it has no %s", path, closing);
    end[strlen(closing)] = '\0';

    /* For what is read here, format 3 differs from 2 only in how it types devices. */
    bool format_3 = HWLOC_API_VERSION < 0x30000 && !strncmp(start, version_3, strlen(version_3));

    if (format_3)
        start[strlen(version_3) - 2] = '2';
    if (read_xml_in_child(facts, start, format_3, &why) < 0) {
        if (!format_3)
            return sf_fail(error, "%s: %s", path, why.text);
        return sf_fail(error, "%s: %s\nit has format 3; save it with lstopo --export-xml-flags v2",
                       path, why.text);
    }
    if (!facts->gpus_known)
        return sf_fail(error, "%s: the XML has no PCI devices; save it with lstopo --whole-io",
                       path);
    return 1;
}
