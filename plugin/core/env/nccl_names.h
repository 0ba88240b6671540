/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The variables that NCCL reads. Plugins add others, so an unknown name is no fault. */
#ifndef SF_ENV_NCCL_NAMES_H
#define SF_ENV_NCCL_NAMES_H

#include "plugin/core/util/base.h"

enum sf_nccl_name {
    SF_NCCL_NAME_UNKNOWN,
    SF_NCCL_NAME_NUMBER, /* read with strtoll */
    SF_NCCL_NAME_TEXT,
    SF_NCCL_NAME_DEAD, /* last read by 2.4 or earlier */
};

enum sf_nccl_name sf_nccl_name_kind(const char *name);

/* Whether an unknown name looks like a misspelling of a known one, and of which. */
bool sf_nccl_name_suggest(const char *name, char meant[SF_NAME_SIZE]);

#endif
