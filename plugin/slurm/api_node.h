/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A node's own record in the controller, through Slurm's public API. The command and the SPANK
 * prolog both link this, and call slurm_init first.
 */
#ifndef SF_SLURM_API_NODE_H
#define SF_SLURM_API_NODE_H

#include "plugin/core/format/summary.h"
#include "plugin/slurm/api.h"

/* What the node last published; all zero if there is nothing that can be read. */
int sf_api_load_summary(const char *node, struct sf_summary *summary, struct sf_error *error);

/* Puts `summary` in the node's Extra, unless it is there, and keeps whatever else is. */
int sf_api_publish_summary(const char *node, const struct sf_summary *summary,
                           struct sf_error *error);

/* Adds the obstacle to what the node last published, if anything. */
int sf_api_publish_obstacle(const char *node, enum sf_obstacle obstacle, struct sf_error *error);

/* The reason is the first line of `errors`. */
int sf_api_drain_node(const char *node, const char *errors, struct sf_error *error);

#endif
