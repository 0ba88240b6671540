/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stated limits, and the few words that every module shares. */
#ifndef SF_UTIL_BASE_H
#define SF_UTIL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "plugin/core/util/layer.h"

#define SF_MAX_NODES 65536
#define SF_MAX_PORTS 64 /* per node; sets of ports are uint64_t masks */
#define SF_MAX_GPUS 32  /* per node; sets of GPUs are uint32_t masks */

#define SF_NAME_SIZE 72   /* a node, fabric, pod, unit or "device:port", with its NUL */
#define SF_DOMAIN_SIZE 48 /* an NVLink domain: 32 hex digits of cluster UUID, '.', the clique */
#define SF_SUBNET_SIZE 48 /* an IP network in CIDR form */

#define SF_STATE_DIR "/run/slurm-fabric"

#define SF_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SF_PRINTF(string, first) __attribute__((format(printf, string, first)))

/* How we know that the nodes of a fabric reach each other. */
enum sf_reach {
    SF_REACH_OBSERVED,
    SF_REACH_DECLARED,
    SF_REACH_ASSUMED,
};

/* "observed", "declared" or "assumed". */
const char *sf_reach_key(enum sf_reach reach);
/* The inverse of sf_reach_key; SF_REACH_ASSUMED, the weakest claim, for any other word. */
enum sf_reach sf_reach_parse(const char *key);

/* "" for one and "s" for any other number. */
static inline const char *sf_plural(long count)
{
    return count == 1 ? "" : "s";
}

#endif
