/* SPDX-License-Identifier: GPL-2.0-or-later */
/* GPUs and their NVLinks, from the PCI bus and NVML's answers, joined by PCI address. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tools/sfabric/probe/hardware/nvml_abi.h"
#include "tools/sfabric/probe/hardware/sources.h"

#define VENDOR_AMD 0x1002
#define CLASS_VGA 0x0300
#define CLASS_3D 0x0302
#define CLASS_OTHER_DISPLAY 0x0380
#define CLASS_ACCELERATOR 0x1200

bool sf_gpus_is_gpu(uint32_t model, unsigned class)
{
    if (model >> 16 == VENDOR_AMD)
        return class == CLASS_OTHER_DISPLAY || class == CLASS_ACCELERATOR;
    return model >> 16 == SF_VENDOR_NVIDIA && (class == CLASS_VGA || class == CLASS_3D);
}

static int find(const struct sf_facts *facts, const char *address)
{
    char pci[SF_PCI_SIZE];

    if (!sf_pci_normalise(pci, address))
        return -1;
    for (int i = 0; i < facts->gpu_count; i++)
        if (strcmp(facts->gpus[i].pci, pci) == 0)
            return i;
    return -1;
}

struct sf_gpu *sf_gpus_add(struct sf_facts *facts, const char *pci, struct sf_error *error)
{
    struct sf_gpu gpu = {.minor = -1};
    int at = find(facts, pci);

    if (at >= 0)
        return &facts->gpus[at];
    if (!sf_pci_normalise(gpu.pci, pci)) {
        sf_error_set(error, "\"%.40s\" is not a GPU's PCI address", pci);
        return NULL;
    }
    if (facts->gpu_count == SF_MAX_GPUS) {
        sf_error_set(error, "the node has more than the limit of %d GPUs", SF_MAX_GPUS);
        return NULL;
    }
    for (at = facts->gpu_count; at && sf_pci_compare(facts->gpus[at - 1].pci, gpu.pci) > 0; at--)
        facts->gpus[at] = facts->gpus[at - 1];
    facts->gpus[at] = gpu;
    facts->gpu_count++;
    for (int i = 0; i < facts->gpu_count; i++)
        facts->gpus[i].gres_index = i;
    return &facts->gpus[at];
}

void sf_gpus_join_switched(struct sf_facts *facts, const int links[SF_MAX_GPUS])
{
    for (int i = 0; i < facts->gpu_count; i++) {
        facts->nvswitch |= links[i] > 0;
        for (int j = 0; j < facts->gpu_count; j++)
            if (i != j)
                facts->gpus[i].links[j] += MIN(links[i], links[j]);
    }
}

/* The driver lists its GPUs here even when NVML cannot start, or a cgroup hides some from it. */
static void read_minor(struct sf_gpu *gpu, const char *root)
{
    static const char label[] = "Device Minor:";
    char text[2048] = "";
    const char *at;

    sf_sysfs_bytes(root, text, sizeof(text) - 1, "/proc/driver/nvidia/gpus/%s/information",
                   gpu->pci);
    at = strstr(text, label);
    if (at)
        gpu->minor = (uint16_t)strtol(at + strlen(label), NULL, 10);
}

/* Adds the PCI function at `pci`, if it is a GPU for jobs. */
static int read_function(struct sf_facts *facts, const char *root, const char *pci, bool nvml_works,
                         struct sf_error *error)
{
    unsigned class = sf_sysfs_number(root, 0, SF_SYSFS_PCI "/%s/class", pci) >> 8;
    char driver[SF_NAME_SIZE];

    if (class >> 8 != CLASS_VGA >> 8 && class != CLASS_ACCELERATOR)
        return 0;

    uint32_t model = sf_sysfs_pci_model(root, SF_SYSFS_PCI, pci);
    bool nvidia = model >> 16 == SF_VENDOR_NVIDIA;

    if (!sf_gpus_is_gpu(model, class))
        return 0;
    /* A GPU that another driver holds drives a screen, or is passed through to a guest. */
    sf_sysfs_link(root, driver, sizeof(driver), SF_SYSFS_PCI "/%s/driver", pci);
    if (nvidia && *driver && strcmp(driver, "nvidia") != 0)
        return 0;

    struct sf_gpu *gpu = sf_gpus_add(facts, pci, error);

    if (!gpu)
        return -1;
    gpu->model = model;
    gpu->hidden = nvidia && nvml_works;
    return 0;
}

static int read_bus(struct sf_facts *facts, const char *root, bool nvml_works,
                    struct sf_error *error)
{
    struct sf_sysfs_list devices;
    int status = 0;

    facts->gpus_known = sf_sysfs_list(root, &devices, SF_SYSFS_PCI) || nvml_works;
    for (int i = 0; i < devices.count; i++) {
        status = read_function(facts, root, devices.names[i], nvml_works, error);
        if (status < 0)
            break;
    }
    sf_sysfs_list_free(&devices);
    return status;
}

static void copy_text(char *buffer, size_t size, struct json_object *json, const char *key)
{
    sf_text_copy(buffer, size, sf_json_string(json, key, ""));
    sf_text_sanitize(buffer, false);
}

/* A figure of the record, or 0 if it is absent or absurd. */
static int figure(struct json_object *json, const char *key, int max)
{
    int value = sf_json_int(json, key, 0);

    if (value < 0 || value > max)
        return 0;
    return value;
}

static void read_fabric(struct sf_gpu *gpu, struct json_object *fabric)
{
    const char *uuid = sf_json_string(fabric, "cluster_uuid", "");
    int state = sf_json_int(fabric, "state", 0);

    if (state == SF_NVML_FABRIC_NOT_STARTED)
        gpu->fabric = SF_GPU_FABRIC_NOT_STARTED;
    else if (state == SF_NVML_FABRIC_IN_PROGRESS)
        gpu->fabric = SF_GPU_FABRIC_IN_PROGRESS;
    else if (state == SF_NVML_FABRIC_COMPLETED && sf_json_int(fabric, "status", 0))
        gpu->fabric = SF_GPU_FABRIC_FAILED;
    else if (state == SF_NVML_FABRIC_COMPLETED)
        gpu->fabric = SF_GPU_FABRIC_READY;
    /* A lone HGX board is ready too, with a UUID of zeros. */
    if (gpu->fabric == SF_GPU_FABRIC_READY && strspn(uuid, "0123456789abcdef") == 32 &&
        strspn(uuid, "0") < 32)
        snprintf(gpu->domain, sizeof(gpu->domain), "%.32s.%" PRIu32, uuid,
                 (uint32_t)json_object_get_int64(sf_json_member(fabric, "clique", json_type_int)));
}

/* NVML counts revisions: 1.0, 2.0, 2.2, 3.0, 3.1, 4.0, 5.0. */
static int generation_of(int version)
{
    static const int generations[] = {0, 1, 2, 2, 3, 3, 4, 5};

    if (version < (int)SF_COUNT(generations))
        return generations[version];
    return version - 2;
}

/* Returns how many of the links go to switches. */
static int read_links(struct sf_facts *facts, struct sf_gpu *gpu, struct json_object *links)
{
    int switched = 0;

    if (!links)
        return 0;
    for (size_t i = 0; i < json_object_array_length(links) && i < SF_NVML_MAX_LINKS; i++) {
        struct json_object *link = json_object_array_get_idx(links, i);
        int peer = find(facts, sf_json_string(link, "remote_pci", ""));
        int type = sf_json_int(link, "remote_type", -1);

        if (!sf_json_bool(link, "active")) {
            gpu->nvlinks_down++;
            continue;
        }
        gpu->nvlinks++;
        gpu->nvlink_gen = generation_of(figure(link, "version", 100));
        /* Drivers too old to name the far end's type give a switch's address, as NCCL assumes. */
        if (type == SF_NVML_REMOTE_SWITCH || (type < 0 && peer < 0))
            switched++;
        else if (peer >= 0 && &facts->gpus[peer] != gpu)
            gpu->links[peer]++;
    }
    return switched;
}

static int read_answers(struct sf_facts *facts, struct json_object *answers, struct sf_error *error)
{
    size_t count = json_object_array_length(answers);
    int switched[SF_MAX_GPUS] = {0};
    uint32_t seen = 0;

    /* Links name their peers by index, so every GPU has its place before any link is read. */
    for (size_t i = 0; i < count; i++)
        if (!sf_gpus_add(facts, sf_json_string(json_object_array_get_idx(answers, i), "pci", ""),
                         error))
            return -1;
    for (size_t i = 0; i < count; i++) {
        struct json_object *answer = json_object_array_get_idx(answers, i);
        int index = find(facts, sf_json_string(answer, "pci", ""));

        if (index < 0 || seen & 1U << index)
            return sf_fail(error, "NVML lists a GPU twice");

        struct sf_gpu *gpu = &facts->gpus[index];

        seen |= 1U << index;
        copy_text(gpu->name, sizeof(gpu->name), answer, "name");
        copy_text(gpu->uuid, sizeof(gpu->uuid), answer, "uuid");
        gpu->hidden = false;
        gpu->model = sf_pci_parse_model(sf_json_string(answer, "model", ""));
        if (sf_json_member(answer, "minor", json_type_int))
            gpu->minor = figure(answer, "minor", UINT16_MAX);
        gpu->memory_mib = figure(answer, "memory_mib", INT32_MAX / SF_MAX_GPUS);
        gpu->mig = sf_json_bool(answer, "mig");
        if (gpu->mig)
            gpu->mig_devices = figure(answer, "mig_devices", SF_MAX_GPUS);
        switched[index] = read_links(facts, gpu, sf_json_member(answer, "links", json_type_array));
        if (gpu->nvlinks)
            gpu->nvlink_mbps = figure(answer, "nvlink_mbps", INT32_MAX / UINT8_MAX);
        read_fabric(gpu, sf_json_member(answer, "fabric", json_type_object));
    }
    sf_gpus_join_switched(facts, switched);
    return 0;
}

/* The node is in a domain only if all the GPUs that answered are in the same one. */
static void find_domain(struct sf_facts *facts)
{
    const char *domain = NULL;

    for (int i = 0; i < facts->gpu_count; i++) {
        if (facts->gpus[i].hidden)
            continue;
        if (domain && strcmp(domain, facts->gpus[i].domain) != 0)
            return;
        domain = facts->gpus[i].domain;
    }
    if (domain)
        SF_COPY(facts->domain, domain);
}

/* RDMA into a dma-buf came with Linux 5.12; enterprise kernels have it under older numbers. */
static bool kernel_has_dmabuf(const char *root)
{
    char release[SF_NAME_SIZE];

    return !sf_sysfs_text(root, release, sizeof(release), "/proc/sys/kernel/osrelease") ||
           strverscmp(release, "5.12") >= 0 || strstr(release, ".el");
}

static enum sf_gdr read_gdr(const char *root)
{
    static const char *const peermem[] = {
        "kernel/mm/memory_peers/nv_mem", "kernel/mm/memory_peers/nv_mem_nc",
        "module/nvidia_peermem",         "module/nv_peer_mem",
        "module/efa_nv_peermem",
    };
    char text[256];
    bool is_open;

    for (size_t i = 0; i < SF_COUNT(peermem); i++)
        if (sf_sysfs_exists(root, "/sys/%s", peermem[i]))
            return SF_GDR_PEERMEM;
    /* Only the open kernel module exports dma-bufs; the proprietary one taints with P. */
    if (sf_sysfs_text(root, text, sizeof(text), "/proc/driver/nvidia/version"))
        is_open = strstr(text, "Open Kernel Module");
    else if (sf_sysfs_text(root, text, sizeof(text), "/sys/module/nvidia/taint"))
        is_open = !strchr(text, 'P');
    else
        return SF_GDR_UNKNOWN;
    if (is_open && kernel_has_dmabuf(root))
        return SF_GDR_DMABUF;
    return SF_GDR_NONE;
}

int sf_gpus_read(struct sf_facts *facts, const char *root, struct json_object *nvml,
                 struct sf_error *error)
{
    struct json_object *answers = sf_json_member(nvml, "gpus", json_type_array);
    bool nvidia = false;

    if (read_bus(facts, root, answers != NULL, error) < 0 ||
        (answers && read_answers(facts, answers, error) < 0))
        return -1;
    for (int i = 0; i < facts->gpu_count; i++) {
        nvidia |= facts->gpus[i].model >> 16 == SF_VENDOR_NVIDIA;
        if (facts->gpus[i].minor < 0)
            read_minor(&facts->gpus[i], root);
    }
    facts->nvlink_known = answers || (facts->gpus_known && !nvidia);
    if (!nvidia)
        return 0;
    copy_text(facts->nvml_error, sizeof(facts->nvml_error), nvml, "error");
    copy_text(facts->driver, sizeof(facts->driver), nvml, "driver");
    if (!*facts->driver)
        sf_sysfs_text(root, facts->driver, sizeof(facts->driver), "/sys/module/nvidia/version");
    find_domain(facts);
    facts->gdr = read_gdr(root);
    return 0;
}
