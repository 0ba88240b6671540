/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The place where a scan's map is kept, and the last map that was kept there. */
#ifndef SF_CMD_SCAN_STORE_H
#define SF_CMD_SCAN_STORE_H

#include "plugin/core/config/conf.h"
#include "plugin/core/format/map.h"

struct sf_store {
    const char *path;
    struct sf_map *last; /* NULL if there is none, or it is damaged */
    int lock;
};

/*
 * Waits for other scans of the same place, and reads the last map; a damaged one gets a warning.
 * Unless `force`, fails if a newer release wrote it. The caller closes the store in any case.
 */
int sf_store_open(struct sf_store *store, const char *path, bool force, struct sf_error *error);
/* Replaces the file in one step. */
int sf_store_save(const struct sf_store *store, const struct sf_map *map, struct sf_error *error);
/*
 * Waits, for ten seconds at most, until the controller shows the places that `map` and `conf` give
 * its nodes, and warns if it does not. Returns at once if it does not run the select plugin.
 */
void sf_store_await_controller(const struct sf_map *map, const struct sf_conf *conf);
void sf_store_close(struct sf_store *store);

#endif
