/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a node's facts known: in full on the node, and in short to the controller. */
#ifndef SF_PUBLISH_H
#define SF_PUBLISH_H

#include "plugin/core/facts.h"

/*
 * Writes SF_FACTS_CACHE, and puts `summary` in the Extra of the node named `facts->host`, keeping
 * whatever else is there. Each is written only if it differs, and each is tried even if the other
 * fails. Returns 1 if Extra was updated, 0 if it was already right, or -1.
 */
int sf_publish(const struct sf_facts *facts, const struct sf_summary *summary,
               struct sf_error *error);

#endif
