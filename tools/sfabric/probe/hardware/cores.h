/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cores near each GPU, by hwloc's logical index, which Slurm uses and the kernel does not. */
#ifndef SF_CMD_PROBE_CORES_H
#define SF_CMD_PROBE_CORES_H

#include <hwloc.h>

#include "plugin/core/node/facts.h"

/* Sets each GPU's `cores`, where the tree below `root` shows them. Not safe with threads. */
void sf_cores_read(struct sf_facts *facts, const char *root);

/* Sets the GPU's `cores` to those that cover `cpus`; to "" if the list does not fit. */
void sf_cores_set(struct sf_gpu *gpu, hwloc_topology_t topology, hwloc_const_cpuset_t cpus);

#endif
