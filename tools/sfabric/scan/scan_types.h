/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a scan is given, and what it makes. */
#ifndef SF_CMD_SCAN_TYPES_H
#define SF_CMD_SCAN_TYPES_H

#include "plugin/core/config/conf.h"
#include "plugin/core/format/map.h"
#include "tools/sfabric/scan/graph.h"
#include "tools/sfabric/scan/host_index.h"

struct sf_scan_input {
    const struct sf_graph *graph;
    const struct sf_host_index *host_index;
    const struct sf_conf *conf; /* may be NULL */
    const struct sf_map *last;  /* may be NULL; gives names, and what there was to lose */
    bool forget;                /* drop what has vanished since, and do not call it a fault */
};

/* All that the sources showed, whether or not it is in the map. */
struct sf_scan_totals {
    int subnets;
    int switches;
    int links;
    int ports; /* of adapters, with the next two */
    int aggregation_nodes;
    int unnamed_ports;
    int hosts;
};

struct sf_scan {
    struct sf_map *map;
    struct sf_scan_totals totals;
    struct sf_text warnings; /* one per line */
    struct sf_text loss; /* what vanished, one fabric per line; empty unless it is a large part */
};

#endif
