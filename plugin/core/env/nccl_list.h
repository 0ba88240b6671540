/* SPDX-License-Identifier: GPL-2.0-or-later */
/* NCCL_IB_HCA and NCCL_SOCKET_IFNAME, read as NCCL reads them: [^][=]NAME[:PORT],... */
#ifndef SF_ENV_NCCL_LIST_H
#define SF_ENV_NCCL_LIST_H

#include "plugin/core/util/error.h"

#define SF_NCCL_MAX_ADAPTERS 32
#define SF_NCCL_MAX_INTERFACES 16

struct sf_nccl_entry {
    char name[64];
    int port; /* -1 for any */
};

struct sf_nccl_list {
    bool exclude;
    bool exact;
    int count;
    struct sf_nccl_entry entries[SF_NCCL_MAX_ADAPTERS];
};

/*
 * Fills `list` from any text, keeping at most `limit` entries. Returns -1, naming the first
 * mistake, if NCCL reads it otherwise than it was surely meant; `list` is then still what NCCL
 * sees.
 */
int sf_nccl_list_parse(struct sf_nccl_list *list, const char *text, int limit,
                       struct sf_error *error);

/* `port` is -1 for an interface. */
bool sf_nccl_entry_matches(const struct sf_nccl_entry *entry, bool exact, const char *name,
                           int port);
/* Whether NCCL would use the device. */
bool sf_nccl_list_selects(const struct sf_nccl_list *list, const char *name, int port);

#endif
