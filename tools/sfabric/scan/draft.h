/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A map being put together by name, in any order. */
#ifndef SF_CMD_SCAN_DRAFT_H
#define SF_CMD_SCAN_DRAFT_H

#include "plugin/core/format/map.h"

struct sf_draft;

/* NULL if memory ran out. Later failures are kept for sf_draft_finish to report. */
struct sf_draft *sf_draft_create(void);

/* Returns the fabric's index. One of the same name is left as it is. */
int sf_draft_fabric(struct sf_draft *draft, const struct sf_map_fabric *fabric);
/* Puts a node in the unit with the name and fabric of `unit`, which is added if it is new. */
void sf_draft_place(struct sf_draft *draft, const char *node, const struct sf_map_unit *unit);
/* These two are dropped for a node that is never placed. */
void sf_draft_port(struct sf_draft *draft, const char *node, struct sf_map_port port);
void sf_draft_fault(struct sf_draft *draft, const char *node, const char *kind, uint64_t guid,
                    const char *format, ...) SF_PRINTF(5, 6);

/* Destroys the draft and returns its map, or NULL. */
struct sf_map *sf_draft_finish(struct sf_draft *draft, struct sf_error *error);

#endif
