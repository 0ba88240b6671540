/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of a node's ports are its rails. */
#ifndef SF_CMD_PROBE_PORT_ROLES_H
#define SF_CMD_PROBE_PORT_ROLES_H

#include "plugin/core/config/conf.h"
#include "plugin/core/node/facts.h"

/* Sets `compute`, `dead_rail` and `reason` of every port. `conf` may be NULL. */
void sf_port_roles_assign(struct sf_facts *facts, const struct sf_conf *conf);

#endif
