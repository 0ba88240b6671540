/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Our values in a node's Extra field, which the site may use too. In a JSON object, as Slurm's
 * extra_constraints needs, ours are string members; after other text, they are KEY=VALUE words.
 */
#ifndef SF_FORMAT_EXTRA_H
#define SF_FORMAT_EXTRA_H

#include "plugin/core/util/error.h"

#define SF_EXTRA_SUMMARY "sfabric"        /* written by the node: summary.h */
#define SF_EXTRA_LOCATION "sfabric_place" /* written by the controller: cluster.h */

/*
 * The value of `key` inside `extra` (untrusted, may be NULL), not terminated, with its length in
 * `length`; NULL if absent.
 */
const char *sf_extra_find(const char *extra, const char *key, size_t *length);

/*
 * `extra` with `key` set to `value`, or removed if that is NULL, and the site's part unchanged.
 * `value` is printable ASCII without space, quotes or backslash. The caller frees the result, which
 * is NULL if memory ran out.
 */
char *sf_extra_set(const char *extra, const char *key, const char *value);

#endif
