/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A node's GPUs as lines of gres.conf. */
#ifndef SF_CMD_EXPORT_GRES_CONF_H
#define SF_CMD_EXPORT_GRES_CONF_H

#include "plugin/core/node/facts.h"

/*
 * `node` may be "" to leave NodeName= out, and `type` NULL to make it from each GPU's name. What
 * had to be guessed or left out is added to `warnings`, one per line.
 */
int sf_gres_conf_write(const struct sf_facts *facts, const char *node, const char *type,
                       struct sf_text *text, struct sf_text *warnings, struct sf_error *error);

#endif
