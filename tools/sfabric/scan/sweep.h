/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The live scan, through libibnetdisc. */
#ifndef SF_CMD_SCAN_SWEEP_H
#define SF_CMD_SCAN_SWEEP_H

#include "tools/sfabric/scan/graph.h"

/*
 * Adds the subnet behind each local InfiniBand port, with progress on standard error if that is a
 * terminal, and a warning for a port that fails. Returns how many subnets there were: 0 if there
 * was no port to scan from, and -1 if there were some and all failed. Both set `error`.
 */
int sf_sweep(struct sf_graph *graph, struct sf_error *error);

#endif
