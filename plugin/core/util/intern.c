/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/intern.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct item {
    uint64_t hash;
    size_t length;
    int number;
    alignas(max_align_t) char bytes[];
};

/* Open addressing; `size` is a power of two and at least twice `count`. */
struct sf_intern {
    struct item **slots;
    size_t size;
    int count;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}

uint64_t sf_intern_hash(const void *bytes, size_t length)
{
    /* Four independent sums, because the controller hashes every node's Extra in a job test. */
    uint64_t sums[4] = {length, 1, 2, 3};
    uint64_t words[4];
    const char *p = bytes;

    for (; length >= sizeof(words); p += sizeof(words), length -= sizeof(words)) {
        memcpy(words, p, sizeof(words));
        sums[0] = mix(sums[0], words[0]);
        sums[1] = mix(sums[1], words[1]);
        sums[2] = mix(sums[2], words[2]);
        sums[3] = mix(sums[3], words[3]);
    }
    memset(words, 0, sizeof(words));
    memcpy(words, p, length);

    uint64_t hash = 0;

    for (int i = 0; i < 4; i++)
        hash = mix(hash, mix(sums[i], words[i]));
    return hash;
}

static struct item **slot_of(const struct sf_intern *intern, uint64_t hash, const void *bytes,
                             size_t length)
{
    for (size_t i = hash;; i++) {
        struct item **slot = &intern->slots[i & (intern->size - 1)];

        if (!*slot || ((*slot)->hash == hash && (*slot)->length == length &&
                       memcmp((*slot)->bytes, bytes, length) == 0))
            return slot;
    }
}

static int grow(struct sf_intern *intern)
{
    struct sf_intern larger = {.size = MAX(2 * intern->size, 16), .count = intern->count};

    larger.slots = calloc(larger.size, sizeof(struct item *));
    if (!larger.slots)
        return -1;
    for (size_t i = 0; i < intern->size; i++) {
        struct item *item = intern->slots[i];

        if (item)
            *slot_of(&larger, item->hash, item->bytes, item->length) = item;
    }
    free(intern->slots);
    *intern = larger;
    return 0;
}

struct sf_intern *sf_intern_create(void)
{
    struct sf_intern *intern = calloc(1, sizeof(*intern));

    if (intern && grow(intern) == 0)
        return intern;
    free(intern);
    return NULL;
}

void sf_intern_destroy(struct sf_intern *intern)
{
    if (!intern)
        return;
    for (size_t i = 0; i < intern->size; i++)
        free(intern->slots[i]);
    free(intern->slots);
    free(intern);
}

static struct item *insert(struct sf_intern *intern, const void *bytes, size_t length)
{
    if (2 * (size_t)intern->count >= intern->size && grow(intern) < 0)
        return NULL;

    uint64_t hash = sf_intern_hash(bytes, length);
    struct item **slot = slot_of(intern, hash, bytes, length);

    if (*slot)
        return *slot;

    struct item *item = malloc(sizeof(*item) + length + 1);

    if (!item)
        return NULL;
    item->hash = hash;
    item->length = length;
    item->number = intern->count++;
    memcpy(item->bytes, bytes, length);
    item->bytes[length] = '\0';
    *slot = item;
    return item;
}

int sf_intern_add(struct sf_intern *intern, const void *bytes, size_t length)
{
    const struct item *item = insert(intern, bytes, length);

    return item ? item->number : -1;
}

const void *sf_intern_keep(struct sf_intern *intern, const void *bytes, size_t length)
{
    const struct item *item = insert(intern, bytes, length);

    return item ? item->bytes : NULL;
}

int sf_intern_find(const struct sf_intern *intern, const void *bytes, size_t length)
{
    const struct item *item = *slot_of(intern, sf_intern_hash(bytes, length), bytes, length);

    return item ? item->number : -1;
}

int sf_intern_count(const struct sf_intern *intern)
{
    return intern->count;
}
