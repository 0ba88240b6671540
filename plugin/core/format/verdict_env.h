/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A verdict as environment variables. slurmd passes them to execve for the prolog and the epilog,
 * and drains the node if that fails. Linux takes 128 KiB in one variable, and in all a quarter of
 * the stack limit, which is 2 MiB by default.
 *
 * A verdict that fits is the value of FABRIC_VERDICT. A larger one is compressed with zlib, written
 * in base64 and cut into FABRIC_VERDICT_1 and up, and FABRIC_VERDICT is {"format":2,"parts":N,
 * "bytes":SIZE}, which a node that knows only format 1 refuses by name.
 */
#ifndef SF_FORMAT_VERDICT_ENV_H
#define SF_FORMAT_VERDICT_ENV_H

#include "plugin/core/format/verdict.h"

#define SF_VERDICT_VALUE_MAX 131000 /* leaves room for the name, with slurmd's SPANK_ */
#define SF_VERDICT_PARTS_MAX 12

typedef void sf_verdict_setter(void *context, const char *name, const char *value);
/* Returns NULL for a variable that is not set. */
typedef const char *sf_verdict_getter(const void *context, const char *name);

/*
 * Calls `set` for each variable, or for none if it fails. Where the ids of many NVLink domains
 * would make the verdict too large, it goes without them.
 */
int sf_verdict_to_env(const struct sf_verdict *verdict, sf_verdict_setter *set, void *context,
                      struct sf_error *error);

/* NULL, with a message, unless the variables hold a whole verdict. */
struct sf_verdict *sf_verdict_from_env(sf_verdict_getter *get, const void *context,
                                       struct sf_error *error);

#endif
