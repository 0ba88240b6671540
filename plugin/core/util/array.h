/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Growing arrays that are only a pointer and a count. */
#ifndef SF_UTIL_ARRAY_H
#define SF_UTIL_ARRAY_H

#include <stdlib.h>
#include <string.h>

/*
 * Adds a zeroed element to the array whose pointer is at `array`, and returns it; NULL if memory
 * ran out. The array must have been made by this function alone, starting from NULL and 0.
 */
static inline void *sf_array_append(void *array, int *count, size_t size)
{
    char *items;

    memcpy(&items, array, sizeof(items));
    /* The room doubles whenever the count reaches a power of two. */
    if ((*count & (*count - 1)) == 0) {
        items = realloc(items, (2 * (size_t)*count + 1) * size);
        if (!items)
            return NULL;
        memcpy(array, &items, sizeof(items));
    }

    char *added = items + (size_t)*count * size;

    ++*count;
    return memset(added, 0, size);
}

#define SF_APPEND(items, count) \
    ((__typeof__(items))sf_array_append(&(items), &(count), sizeof(*(items))))

#endif
