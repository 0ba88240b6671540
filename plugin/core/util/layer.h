/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kinds of RDMA network. A new one is a row of this table, after the others. */
#ifndef SF_UTIL_LAYER_H
#define SF_UTIL_LAYER_H

#include <stdbool.h>

/* NAME, then the members of struct sf_layer_kind. */
/* clang-format off */
#define SF_LAYER_TABLE(ROW)                                                                        \
    ROW(UNKNOWN, "unknown", "RDMA", "unknown", 'u')                                                \
    ROW(IB, "ib", "InfiniBand", "InfiniBand", 'i', .requestable = true, .verbs = true,             \
        .subnet_manager = true, .preference = 3)                                                   \
    ROW(ROCE, "roce", "RoCE", "Ethernet", 'r', .requestable = true, .verbs = true, .routed = true, \
        .preference = 1)                                                                           \
    ROW(EFA, "efa", "EFA", "EFA", 'e', .preference = 2)
/* clang-format on */

enum sf_layer {
#define SF_LAYER_ENUM(name, ...) SF_LAYER_##name,
    SF_LAYER_TABLE(SF_LAYER_ENUM) SF_LAYER_COUNT
#undef SF_LAYER_ENUM
};

struct sf_layer_kind {
    const char *key;     /* in files and requests */
    const char *name;    /* in messages */
    const char *link;    /* a port's link layer, in a node's facts */
    char letter;         /* in a summary; lower case */
    bool requestable;    /* --fabric=KEY and KEY-nvlink ask for it; `rdma` takes any kind */
    bool verbs;          /* NCCL and UCX use it by their own verbs transports, not by a plugin */
    bool subnet_manager; /* ports have GUIDs and partition keys, and a scan finds the switches */
    bool routed;         /* ports have IP addresses, and all are assumed to reach each other */
    int preference;      /* between equal sets of ports, the higher carries the jobs */
};

extern const struct sf_layer_kind sf_layer_kinds[SF_LAYER_COUNT];

static inline const char *sf_layer_key(enum sf_layer layer)
{
    return sf_layer_kinds[layer].key;
}

static inline const char *sf_layer_name(enum sf_layer layer)
{
    return sf_layer_kinds[layer].name;
}

/* The inverse of sf_layer_key, in any letter case; SF_LAYER_UNKNOWN for any other word. */
enum sf_layer sf_layer_parse(const char *key);

#endif
