/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A set of byte strings, each stored once and numbered from 0 in order of arrival. */
#ifndef SF_UTIL_INTERN_H
#define SF_UTIL_INTERN_H

#include "plugin/core/util/base.h"

struct sf_intern;

/* NULL if memory ran out. */
struct sf_intern *sf_intern_create(void);
void sf_intern_destroy(struct sf_intern *intern);

/* The number of the bytes, which are added if new; -1 if memory ran out. */
int sf_intern_add(struct sf_intern *intern, const void *bytes, size_t length);
/* Their number, or -1 if they were never added. */
int sf_intern_find(const struct sf_intern *intern, const void *bytes, size_t length);
int sf_intern_count(const struct sf_intern *intern);

/* Adds the bytes and returns the stored copy: aligned, terminated, valid until destroyed. */
const void *sf_intern_keep(struct sf_intern *intern, const void *bytes, size_t length);

/* A quick 64-bit hash. It does not resist chosen input. */
uint64_t sf_intern_hash(const void *bytes, size_t length);

#endif
