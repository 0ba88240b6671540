/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of sf_saved_read. */
#ifndef SF_CMD_PROBE_IMPORT_READERS_H
#define SF_CMD_PROBE_IMPORT_READERS_H

#include "plugin/core/node/facts.h"

/*
 * Fills empty `facts` from cleaned text, which it may change. Returns 1 if the text is of its form,
 * 0 if it is not, or -1.
 */
typedef int sf_saved_reader(struct sf_facts *facts, char *text, const char *path,
                            struct sf_error *error);

sf_saved_reader sf_saved_read_matrix;
sf_saved_reader sf_saved_read_ibstat;
sf_saved_reader sf_saved_read_xml;

/* Where both know something, `from` wins. -1 if they cannot be of one machine. */
int sf_saved_merge(struct sf_facts *to, const struct sf_facts *from, struct sf_error *error);

#endif
