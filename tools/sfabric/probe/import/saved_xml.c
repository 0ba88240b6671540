/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Every call into hwloc: the cores near each GPU, and machines saved as XML. */
#include <errno.h>
#include <hwloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/sfabric/probe/sources.h"

#define CLASS_INFINIBAND 0x0207
#define FORMAT_3_OPENFABRICS 32 /* osdev_type became a set of bits */
#define MAX_NVLINKS 18

/* Each of these saves reading files for every CPU or memory node. */
#if HWLOC_API_VERSION >= 0x20800
#define ONLY_PROCESSORS                                                  \
    (HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS | \
     HWLOC_TOPOLOGY_FLAG_NO_DISTANCES)
#else
#define ONLY_PROCESSORS 0
#endif

/* Slurm numbers cores by hwloc's logical index, which is not the kernel's number. */
static void name_cores(struct sf_gpu *gpu, hwloc_topology_t topology, hwloc_const_cpuset_t cpus)
{
    hwloc_bitmap_t cores = hwloc_bitmap_alloc();

    for (hwloc_obj_t core = NULL; cores && (core = hwloc_get_next_obj_covering_cpuset_by_type(
                                                topology, cpus, HWLOC_OBJ_CORE, core));)
        hwloc_bitmap_set(cores, core->logical_index);
    if (!cores || hwloc_bitmap_list_snprintf(gpu->cores, SF_NAME_SIZE, cores) >= SF_NAME_SIZE)
        *gpu->cores = '\0';
    hwloc_bitmap_free(cores);
}

/* hwloc takes its source from the environment, where the caller may have named another machine. */
static const char *const steering[] = {"HWLOC_FSROOT", "HWLOC_COMPONENTS", "HWLOC_HIDE_ERRORS",
                                       "HWLOC_XMLFILE", "HWLOC_SYNTHETIC"};

/* Sets those variables to `values`, and leaves copies of the old ones there. Frees the new. */
static void swap_environment(char *values[SF_COUNT(steering)])
{
    for (size_t i = 0; i < SF_COUNT(steering); i++) {
        const char *old = getenv(steering[i]);
        char *kept = old ? strdup(old) : NULL;

        if (values[i])
            setenv(steering[i], values[i], 1);
        else
            unsetenv(steering[i]);
        free(values[i]);
        values[i] = kept;
    }
}

/*
 * Only processors are loaded. hwloc's PCI discovery reads the configuration space of every device,
 * which wakes sleeping ones, and the links in sysfs already spell out the tree.
 */
void sf_topology_read_cores(struct sf_facts *facts, const char *root)
{
    hwloc_topology_t topology;

    /* Where the tree shows no processors, hwloc would count those of this machine. */
    if (!facts->gpu_count || !sf_sysfs_exists(root, "/sys/devices/system/cpu/cpu0/topology"))
        return;

    char *values[SF_COUNT(steering)] = {*root ? strdup(root) : NULL, strdup("linux,stop"),
                                        strdup("2")};
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();

    swap_environment(values);
    if (cpus && hwloc_topology_init(&topology) == 0) {
        hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM | ONLY_PROCESSORS);
        hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);

        bool loaded = hwloc_topology_load(topology) == 0;

        for (int i = 0; loaded && i < facts->gpu_count; i++) {
            char mask[4096];

            if (sf_sysfs_text(root, mask, sizeof(mask), SF_SYSFS_PCI "/%s/local_cpus",
                              facts->gpus[i].pci) &&
                *mask && *mask != ',' && hwloc_bitmap_sscanf(cpus, mask) == 0)
                name_cores(&facts->gpus[i], topology, cpus);
        }
        hwloc_topology_destroy(topology);
    }
    hwloc_bitmap_free(cpus);
    swap_environment(values);
    for (size_t i = 0; i < SF_COUNT(steering); i++)
        free(values[i]);
}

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
    for (hwloc_obj_t at = device ? device->parent : NULL; at && at->type == HWLOC_OBJ_BRIDGE;
         at = at->parent) {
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
    while (count > 0)
        name_pci(path->bridges[path->count++], &above[--count]->attr->bridge.upstream.pci);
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
        if (!(gpu = sf_gpus_add(facts, pci, error)))
            return -1;
        gpu->model = model_of(device);
        name_cores(gpu, topology, hwloc_get_non_io_ancestor_obj(topology, device)->cpuset);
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

static int read_ports(struct sf_facts *facts, hwloc_topology_t topology, bool format_3,
                      struct sf_error *error)
{
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_osdev(topology, device));) {
        unsigned type = device->attr->osdev.type;

        if (!device->name ||
            !(format_3 ? type & FORMAT_3_OPENFABRICS : type == HWLOC_OBJ_OSDEV_OPENFABRICS))
            continue;
        sf_text_sanitize(device->name, false);
        for (int number = 1; number == 1 || *port_info(device, number, "State"); number++) {
            struct sf_port port = {.kind = strncmp(device->name, "smi", 3) ? 0 : SF_PORT_SMI};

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

/*
 * The matrix holds MB/s, at 20,000 a link for the first generation and 25,000 or twice that for
 * later ones. It is read raw: hwloc's own closure erases direct links where there is no switch.
 */
static void read_nvlinks(struct sf_facts *facts, hwloc_topology_t topology)
{
    struct hwloc_distances_s *matrix = NULL;
    int switched[SF_MAX_GPUS] = {0};
    unsigned count = 1;

    if (hwloc_distances_get_by_name(topology, "NVLinkBandwidth", &count, &matrix, 0) < 0 || !count)
        return;
    facts->nvlink_known = true;
    count = matrix->nbobjs;
    for (unsigned row = 0; row < count; row++) {
        const hwloc_uint64_t *mbps = matrix->values + (size_t)row * count;
        int self = gpu_of(facts, matrix->objs[row]);
        hwloc_uint64_t total = 0;

        for (unsigned column = 0; column < count; column++)
            total += column == row ? 0 : mbps[column];

        unsigned unit = total % 25000 ? 20000 : total > MAX_NVLINKS * 25000UL ? 50000 : 25000;

        for (unsigned column = 0; self >= 0 && column < count; column++) {
            int links = column == row ? 0 : (int)((mbps[column] + unit - 1) / unit % 64);
            int peer = gpu_of(facts, matrix->objs[column]);

            facts->gpus[self].nvlinks = (uint8_t)(facts->gpus[self].nvlinks + links);
            if (peer >= 0)
                facts->gpus[self].links[peer] = links;
            else if (matrix->objs[column] && matrix->objs[column]->type == HWLOC_OBJ_PCI_DEVICE)
                switched[self] += links;
        }
    }
    hwloc_distances_release(topology, matrix);
    sf_gpus_join_switched(facts, switched);
}
#else
#define read_nvlinks(facts, topology) /* this hwloc cannot read that matrix */
#endif

static int read_xml(struct sf_facts *facts, const char *xml, bool format_3, struct sf_error *error)
{
    hwloc_topology_t topology;
    struct sf_pci_path gpu, port;

    if (hwloc_topology_init(&topology) < 0)
        return sf_fail_memory(error);
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM);
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL);

    int status = hwloc_topology_set_xmlbuffer(topology, xml, (int)strlen(xml) + 1) < 0 ||
                         hwloc_topology_load(topology) < 0
                     ? sf_fail(error, "hwloc " HWLOC_VERSION " cannot read this XML; "
                                      "HWLOC_XML_VERBOSE=1 makes it say why")
                     : read_gpus(facts, topology, error);

    if (status == 0 && (status = read_ports(facts, topology, format_3, error)) == 0) {
        SF_COPY(facts->host, info(hwloc_get_root_obj(topology), "HostName"));
        sf_text_sanitize(facts->host, false);
        read_nvlinks(facts, topology);
        for (int i = 0; i < facts->gpu_count * facts->port_count; i++) {
            find_path(topology, facts->gpus[i % facts->gpu_count].pci, &gpu);
            find_path(topology, facts->ports[i / facts->gpu_count].pci, &port);
            facts->ports[i / facts->gpu_count].distance[i % facts->gpu_count] =
                sf_pci_distance(&gpu, &port);
        }
    }
    hwloc_topology_destroy(topology);
    return status;
}

/* hwloc trusts its XML, and aborts on some that is wrong; so a child process reads it. */
static int read_xml_apart(struct sf_facts *facts, const char *xml, bool format_3,
                          struct sf_error *error)
{
    struct {
        struct sf_facts facts;
        struct sf_error error;
        bool read;
    } *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (shared == MAP_FAILED)
        return sf_fail_memory(error);
    sf_error_set(&shared->error, "hwloc " HWLOC_VERSION " finds this XML inconsistent");

    pid_t child = fork();

    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        shared->read = read_xml(&shared->facts, xml, format_3, &shared->error) == 0;
        _exit(0);
    }
    if (child < 0)
        sf_error_set(&shared->error, "cannot start a process to read it: %s", strerror(errno));
    else
        waitpid(child, NULL, 0);

    int status = shared->read ? 0 : -1;

    *facts = shared->facts;
    *error = shared->error;
    munmap(shared, sizeof(*shared));
    return status;
}

/* hwloc's built-in parser takes no comments, and nothing around the document. */
int sf_saved_read_xml(struct sf_facts *facts, char *text, const char *path, struct sf_error *error)
{
    static const char closing[] = "</topology>";
    static const char version_3[] = "<topology version=\"3.";
    struct sf_error why;

    for (char *at = text, *end; (at = strstr(at, "<!--")) && (end = strstr(at, "-->")); at = end)
        memset(at, ' ', end + 3 - at);

    char *start = strstr(text, "<topology");
    char *end = start ? strstr(start, closing) : NULL;

    if (!start)
        return 0;
    if (!end)
        return sf_fail(error, "%s: the XML is cut short: it has no %s", path, closing);
    end[strlen(closing)] = '\0';

    /* For what is read here, format 3 differs from 2 only in how it types devices. */
    bool format_3 = HWLOC_API_VERSION < 0x30000 && !strncmp(start, version_3, strlen(version_3));

    if (format_3)
        start[strlen(version_3) - 2] = '2';
    if (read_xml_apart(facts, start, format_3, &why) < 0)
        return sf_fail(error, "%s: %s%s", path, why.text,
                       format_3 ? "\nit has format 3; save it with lstopo --export-xml-flags v2"
                                : "");
    if (!facts->gpus_known)
        return sf_fail(error, "%s: the XML has no PCI devices; save it with lstopo --whole-io",
                       path);
    return 1;
}
