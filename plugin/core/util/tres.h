/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The GPUs in a job's TRES list, such as "gres/gpu:a100:2,gres/nic:1". The list is untrusted. */
#ifndef SF_UTIL_TRES_H
#define SF_UTIL_TRES_H

#include "plugin/core/util/text.h"

/* More of anything than a job can get. Larger counts are read as this. */
#define SF_TRES_HUGE (1 << 30)

/* How many GPUs `list`, which may be NULL, names. If any, sets `type`: "" for several or none. */
int sf_tres_count_gpus(const char *list, char type[SF_NAME_SIZE]);

/* Appends `list` with `count` in place of the count of its first GPUs. */
void sf_tres_replace_gpus(const char *list, int count, struct sf_text *text);

#endif
