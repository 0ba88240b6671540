/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/scan/guids.h"

#include <stdlib.h>
#include <sys/param.h>

struct sf_guid_slot {
    uint64_t guid; /* 0 in an empty slot */
    int index;
} __attribute__((packed));

static struct sf_guid_slot *locate(const struct sf_guids *guids, uint64_t guid)
{
    uint32_t at = (uint32_t)((guid ^ guid >> 32) * 0x9e3779b97f4a7c15 >> 32);

    /* Taking the top bits keeps the slots in order, so that growing walks both tables once. */
    for (at = (uint32_t)((uint64_t)at * guids->size >> 32);; at = (at + 1) & (guids->size - 1))
        if (!guids->slots[at].guid || guids->slots[at].guid == guid)
            return &guids->slots[at];
}

static int grow(struct sf_guids *guids)
{
    struct sf_guids larger = {.size = MAX(2 * guids->size, 64), .used = guids->used};

    larger.slots = calloc(larger.size, sizeof(*larger.slots));
    if (!larger.slots)
        return -1;
    for (uint32_t i = 0; i < guids->size; i++)
        if (guids->slots[i].guid)
            *locate(&larger, guids->slots[i].guid) = guids->slots[i];
    free(guids->slots);
    *guids = larger;
    return 0;
}

int sf_guids_add(struct sf_guids *guids, uint64_t guid, int index)
{
    if (guids->used >= guids->size / 4 * 3 && grow(guids) < 0)
        return -1;

    struct sf_guid_slot *slot = locate(guids, guid);

    if (!slot->guid) {
        *slot = (struct sf_guid_slot){guid, index};
        guids->used++;
    }
    return slot->index;
}

int sf_guids_find(const struct sf_guids *guids, uint64_t guid)
{
    if (!guids->size)
        return -1;

    const struct sf_guid_slot *slot = locate(guids, guid);

    return slot->guid ? slot->index : -1;
}

void sf_guids_free(struct sf_guids *guids)
{
    free(guids->slots);
    *guids = (struct sf_guids){0};
}
