/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/probe/hardware/cores.h"

#include <stdlib.h>
#include <string.h>

#include "plugin/core/node/sysfs.h"

/* Each of these saves reading files for every CPU or memory node. */
#if HWLOC_API_VERSION >= 0x20800
#define ONLY_PROCESSORS                                                  \
    (HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS | \
     HWLOC_TOPOLOGY_FLAG_NO_DISTANCES)
#else
#define ONLY_PROCESSORS 0
#endif

void sf_cores_set(struct sf_gpu *gpu, hwloc_topology_t topology, hwloc_const_cpuset_t cpus)
{
    hwloc_bitmap_t cores = hwloc_bitmap_alloc();
    hwloc_obj_t core = NULL;

    *gpu->cores = '\0';
    if (!cores)
        return;
    while (
        (core = hwloc_get_next_obj_covering_cpuset_by_type(topology, cpus, HWLOC_OBJ_CORE, core)))
        hwloc_bitmap_set(cores, core->logical_index);
    if (hwloc_bitmap_list_snprintf(gpu->cores, SF_NAME_SIZE, cores) >= SF_NAME_SIZE)
        *gpu->cores = '\0';
    hwloc_bitmap_free(cores);
}

/* hwloc takes its source from the environment, where the caller may have named another machine. */
static const char *const variables[] = {"HWLOC_FSROOT", "HWLOC_COMPONENTS", "HWLOC_HIDE_ERRORS",
                                        "HWLOC_XMLFILE", "HWLOC_SYNTHETIC"};

/* Sets those variables to `values`, and leaves copies of the old ones there. Frees the new. */
static void swap_environment(char *values[SF_COUNT(variables)])
{
    for (size_t i = 0; i < SF_COUNT(variables); i++) {
        const char *old = getenv(variables[i]);
        char *kept = old ? strdup(old) : NULL;

        if (values[i])
            setenv(variables[i], values[i], 1);
        else
            unsetenv(variables[i]);
        free(values[i]);
        values[i] = kept;
    }
}

/*
 * Only processors are loaded. hwloc's PCI discovery reads the configuration space of every device,
 * which wakes sleeping ones, and the links in sysfs already spell out the tree.
 */
static void read_cores(struct sf_facts *facts, const char *root)
{
    hwloc_topology_t topology;

    if (hwloc_topology_init(&topology) < 0)
        return;

    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();

    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM | ONLY_PROCESSORS);
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    if (!cpus || hwloc_topology_load(topology) < 0)
        goto out;
    for (int i = 0; i < facts->gpu_count; i++) {
        char mask[4096];

        sf_sysfs_text(root, mask, sizeof(mask), SF_SYSFS_PCI "/%s/local_cpus", facts->gpus[i].pci);
        if (*mask && *mask != ',' && hwloc_bitmap_sscanf(cpus, mask) == 0)
            sf_cores_set(&facts->gpus[i], topology, cpus);
    }
out:
    hwloc_bitmap_free(cpus);
    hwloc_topology_destroy(topology);
}

void sf_cores_read(struct sf_facts *facts, const char *root)
{
    /* Where the tree shows no processors, hwloc would count those of this machine. */
    if (!facts->gpu_count || !sf_sysfs_exists(root, "/sys/devices/system/cpu/cpu0/topology"))
        return;

    char *values[SF_COUNT(variables)] = {*root ? strdup(root) : NULL, strdup("linux,stop"),
                                         strdup("2")};

    swap_environment(values);
    read_cores(facts, root);
    swap_environment(values);
    for (size_t i = 0; i < SF_COUNT(variables); i++)
        free(values[i]);
}
