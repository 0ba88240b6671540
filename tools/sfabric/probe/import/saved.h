/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A node's facts from output that people saved or pasted, told apart by its content. */
#ifndef SF_CMD_PROBE_IMPORT_SAVED_H
#define SF_CMD_PROBE_IMPORT_SAVED_H

#include "plugin/core/node/facts.h"

/* Adds what the bytes show to `facts`. -1, with a message that starts with `path`. */
int sf_saved_read(struct sf_facts *facts, const char *bytes, size_t length, const char *path,
                  struct sf_error *error);

#endif
