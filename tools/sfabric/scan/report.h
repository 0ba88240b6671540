/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `sfabric scan` prints. `map` is the scan's, with the fabrics that need no scan added. */
#ifndef SF_CMD_SCAN_REPORT_H
#define SF_CMD_SCAN_REPORT_H

#include "tools/sfabric/scan/scan.h"

void sf_report_text(const struct sf_map *map, struct sf_text *text);
/* The map's JSON, with "seen", "warnings", and "saved", which is the path or null. */
void sf_report_json(const struct sf_map *map, const struct sf_scan *scan, const char *saved,
                    struct sf_text *text);

#endif
