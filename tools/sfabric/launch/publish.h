/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps a node's facts in full on the node. The controller gets only their summary. */
#ifndef SF_CMD_LAUNCH_PUBLISH_H
#define SF_CMD_LAUNCH_PUBLISH_H

#include "plugin/core/node/facts.h"

/* Writes SF_FACTS_CACHE, if it differs. Returns 0 or -1. */
int sf_publish_facts(const struct sf_facts *facts, struct sf_error *error);

#endif
