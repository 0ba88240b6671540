/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/scan/group.h"

#include <sys/param.h>

#include "plugin/core/util/intern.h"
#include "tools/sfabric/util/order.h"

#define MAX_OWNERS 16 /* groups that one switch can stand for; keeps odd input linear */
#define NEIGHBOURS 16 /* how far to look, among the names, for the side of an even split */

/* The items that are cabled exactly alike. */
struct pattern {
    int first;
    int items;
    long weight;
    int group;
};

struct group {
    int items;
    int hint;
    int shared; /* cables, with the item being looked at */
    int number; /* in the result, or -1 */
};

struct owners {
    int count;
    int groups[MAX_OWNERS];
};

struct grouping {
    struct sf_group_item *items;
    int count;
    struct group *groups;
    int group_count;
    struct owners *owners; /* by switch */
};

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static int run_length(const struct sf_group_item *item, int start)
{
    int end = start;

    while (end < item->count && item->switches[end] == item->switches[start])
        end++;
    return end - start;
}

static int compare_patterns(const void *a, const void *b)
{
    const struct pattern *one = a;
    const struct pattern *other = b;

    if (one->weight != other->weight)
        return SF_ORDER(other->weight, one->weight);
    return one->first - other->first;
}

/* Counts the item's cables in each group's `shared`, and returns the highest count. */
static int count_shared(struct grouping *state, const struct sf_group_item *item)
{
    int most = 0;

    for (int i = 0; i < item->count; i++) {
        const struct owners *owners = &state->owners[item->switches[i]];

        for (int j = 0; j < owners->count; j++) {
            struct group *group = &state->groups[owners->groups[j]];

            group->shared++;
            most = MAX(most, group->shared);
        }
    }
    return most;
}

/* Fills `best` with up to two groups that hold most of the item's cables; returns that count. */
static int find_best(struct grouping *state, const struct sf_group_item *item, int best[2])
{
    int most = count_shared(state, item);

    best[0] = best[1] = -1;
    for (int i = 0; i < item->count; i++) {
        const struct owners *owners = &state->owners[item->switches[i]];

        for (int j = 0; j < owners->count; j++) {
            int index = owners->groups[j];
            struct group *group = &state->groups[index];

            if (group->shared == most && (best[0] < 0 || index < best[0])) {
                best[1] = best[0];
                best[0] = index;
            } else if (group->shared == most && (best[1] < 0 || index < best[1])) {
                best[1] = index;
            }
            group->shared = 0;
        }
    }
    return most;
}

/* A stray cable does not make its switch one of the group's. */
static int start_group(struct grouping *state, const struct sf_group_item *item)
{
    int index = state->group_count++;
    int longest = 0;

    for (int i = 0, run; i < item->count; i += run) {
        run = run_length(item, i);
        longest = MAX(longest, run);
    }
    for (int i = 0, run; i < item->count; i += run) {
        struct owners *owners = &state->owners[item->switches[i]];

        run = run_length(item, i);
        if (2 * run >= longest && owners->count < MAX_OWNERS)
            owners->groups[owners->count++] = index;
    }
    state->groups[index].hint = item->hint;
    state->groups[index].number = -1;
    return index;
}

/* Leaves -1 for the few items that are half in a group, until all groups are known. */
static void place_pattern(struct grouping *state, struct pattern *pattern)
{
    const struct sf_group_item *item = &state->items[pattern->first];
    int best[2];
    int shared = find_best(state, item, best);

    if (2 * shared > item->count)
        pattern->group = best[0];
    else if (shared && 2 * shared == item->count &&
             (pattern->items <= 2 || 4 * pattern->items <= state->groups[best[0]].items))
        pattern->group = -1;
    else
        pattern->group = start_group(state, item);
    if (pattern->group >= 0)
        state->groups[pattern->group].items += pattern->items;
}

/* -1 beyond the first and the last item. */
static int group_at(const struct grouping *state, int index)
{
    if (index < 0 || index >= state->count)
        return -1;
    return state->items[index].group;
}

/* Which of two groups an item belongs in, by the last map and then by its neighbours; or -1. */
static int break_tie(const struct grouping *state, int index, const int best[2])
{
    int hint = state->items[index].hint;

    for (int side = 0; side < 2; side++)
        if (best[!side] < 0 || (hint >= 0 && state->groups[best[side]].hint == hint))
            return best[side];
    for (int distance = 1; distance <= NEIGHBOURS; distance++) {
        int before = group_at(state, index - distance);
        int after = group_at(state, index + distance);
        bool first = before == best[0] || after == best[0];
        bool second = before == best[1] || after == best[1];

        if (first && second)
            return -1;
        if (first)
            return best[0];
        if (second)
            return best[1];
    }
    return -1;
}

static int smaller_group(const struct grouping *state, const int best[2])
{
    if (state->groups[best[1]].items < state->groups[best[0]].items)
        return best[1];
    return best[0];
}

static void place_even_splits(struct grouping *state)
{
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < state->count; i++) {
            struct sf_group_item *item = &state->items[i];
            int best[2];

            if (item->group >= 0)
                continue;
            find_best(state, item, best);
            item->group = break_tie(state, i, best);
            if (item->group < 0 && pass == 1)
                item->group = smaller_group(state, best);
            if (item->group >= 0)
                state->groups[item->group].items++;
        }
    }
}

/* Leaves the index of its pattern's first item in each item's `group`. */
static int find_patterns(struct grouping *state, struct pattern *patterns)
{
    struct sf_intern *seen = sf_intern_create();
    int count = 0;

    if (!seen)
        return -1;
    for (int i = 0; i < state->count; i++) {
        struct sf_group_item *item = &state->items[i];

        SF_SORT(item->switches, item->count, compare_ints);

        /* Items without a cable share nothing, so each has a key of its own. */
        int alone = -1 - i;
        int index;

        if (item->count)
            index = sf_intern_add(seen, item->switches, item->count * sizeof(int));
        else
            index = sf_intern_add(seen, &alone, sizeof(alone));

        if (index < 0) {
            count = -1;
            break;
        }
        if (index == count)
            patterns[count++].first = i;
        patterns[index].items++;
        patterns[index].weight += item->size;
        item->group = patterns[index].first;
    }
    sf_intern_destroy(seen);
    return count;
}

/* Numbers the groups by their first item, and returns how many there are. */
static int renumber(struct grouping *state)
{
    int count = 0;

    for (int i = 0; i < state->count; i++) {
        struct group *group = &state->groups[state->items[i].group];

        if (group->number < 0)
            group->number = count++;
        state->items[i].group = group->number;
    }
    return count;
}

int sf_group_items(struct sf_group_item *items, int count, int switch_count)
{
    struct grouping state = {
        .items = items,
        .count = count,
        .groups = calloc((size_t)count + 1, sizeof(*state.groups)),
        .owners = calloc((size_t)switch_count + 1, sizeof(*state.owners)),
    };
    struct pattern *patterns = calloc((size_t)count + 1, sizeof(*patterns));
    int *by_first = calloc((size_t)count + 1, sizeof(*by_first));
    int groups = -1;

    if (!state.groups || !state.owners || !patterns || !by_first)
        goto done;

    int pattern_count = find_patterns(&state, patterns);

    if (pattern_count < 0)
        goto done;
    SF_SORT(patterns, pattern_count, compare_patterns);
    for (int i = 0; i < pattern_count; i++) {
        place_pattern(&state, &patterns[i]);
        by_first[patterns[i].first] = patterns[i].group;
    }
    for (int i = 0; i < count; i++)
        items[i].group = by_first[items[i].group];
    place_even_splits(&state);
    groups = renumber(&state);
done:
    free(state.groups);
    free(state.owners);
    free(patterns);
    free(by_first);
    return groups;
}
