/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/scan/group.h"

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
    int number;
};

struct owners {
    int count;
    int groups[MAX_OWNERS];
};

struct grouping {
    struct sf_item *items;
    int count;
    struct group *groups;
    int group_count;
    struct owners *owners; /* by switch */
};

static int compare_ints(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static int run_length(const struct sf_item *item, int start)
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

    return one->weight != other->weight ? SF_ORDER(other->weight, one->weight)
                                        : one->first - other->first;
}

/* Fills `best` with up to two groups that hold most of the item's cables; returns how many cables.
 */
static int find_best(struct grouping *state, const struct sf_item *item, int best[2])
{
    int most = 0;

    best[0] = best[1] = -1;
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < item->count; i++) {
            const struct owners *owners = &state->owners[item->switches[i]];

            for (int j = 0; j < owners->count; j++) {
                int index = owners->groups[j];
                struct group *group = &state->groups[index];

                if (pass == 0) {
                    most = ++group->shared > most ? group->shared : most;
                    continue;
                }
                if (group->shared == most && (best[0] < 0 || index < best[0])) {
                    best[1] = best[0];
                    best[0] = index;
                } else if (group->shared == most && (best[1] < 0 || index < best[1])) {
                    best[1] = index;
                }
                group->shared = 0;
            }
        }
    }
    return most;
}

/* A stray cable does not make its switch one of the group's. */
static int found_group(struct grouping *state, const struct sf_item *item)
{
    int index = state->group_count++;
    int longest = 0;

    for (int i = 0, run; i < item->count; i += run)
        longest = (run = run_length(item, i)) > longest ? run : longest;
    for (int i = 0, run; i < item->count; i += run) {
        struct owners *owners = &state->owners[item->switches[i]];

        run = run_length(item, i);
        if (2 * run >= longest && owners->count < MAX_OWNERS)
            owners->groups[owners->count++] = index;
    }
    state->groups[index].hint = item->hint;
    return index;
}

/* Leaves -1 for the few items that are half in a group, until all groups are known. */
static void place_pattern(struct grouping *state, struct pattern *pattern)
{
    const struct sf_item *item = &state->items[pattern->first];
    int best[2];
    int shared = find_best(state, item, best);

    if (2 * shared > item->count)
        pattern->group = best[0];
    else if (shared && 2 * shared == item->count &&
             (pattern->items <= 2 || 4 * pattern->items <= state->groups[best[0]].items))
        pattern->group = -1;
    else
        pattern->group = found_group(state, item);
    if (pattern->group >= 0)
        state->groups[pattern->group].items += pattern->items;
}

/* Which of two groups an item leans to, by the last map and then by its neighbours; or -1. */
static int lean(const struct grouping *state, int index, const int best[2])
{
    int hint = state->items[index].hint;

    for (int side = 0; side < 2; side++)
        if (best[!side] < 0 || (hint >= 0 && state->groups[best[side]].hint == hint))
            return best[side];
    for (int distance = 1; distance <= NEIGHBOURS; distance++) {
        int before = index >= distance ? state->items[index - distance].group : -1;
        int after = index + distance < state->count ? state->items[index + distance].group : -1;
        bool first = before == best[0] || after == best[0];
        bool second = before == best[1] || after == best[1];

        if (first || second)
            return first == second ? -1 : best[second];
    }
    return -1;
}

static void place_even_splits(struct grouping *state)
{
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < state->count; i++) {
            struct sf_item *item = &state->items[i];
            int best[2];

            if (item->group >= 0)
                continue;
            find_best(state, item, best);
            item->group = lean(state, i, best);
            if (item->group < 0 && pass == 1)
                item->group = best[state->groups[best[1]].items < state->groups[best[0]].items];
            if (item->group >= 0)
                state->groups[item->group].items++;
        }
    }
}

/* Leaves the index of its pattern's first item in each item's `group`. */
static int find_patterns(struct grouping *state, struct pattern *patterns)
{
    struct sf_intern *seen = sf_intern_create();
    int count = seen ? 0 : -1;

    for (int i = 0; i < state->count && count >= 0; i++) {
        struct sf_item *item = &state->items[i];

        SF_SORT(item->switches, item->count, compare_ints);

        /* Items without a cable share nothing, so each has a key of its own. */
        int alone = -1 - i;
        int index = item->count ? sf_intern_add(seen, item->switches, item->count * sizeof(int))
                                : sf_intern_add(seen, &alone, sizeof(alone));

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

int sf_group_items(struct sf_item *items, int count, int switch_count)
{
    struct grouping state = {
        .items = items,
        .count = count,
        .groups = calloc((size_t)count + 1, sizeof(*state.groups)),
        .owners = calloc((size_t)switch_count + 1, sizeof(*state.owners)),
    };
    struct pattern *patterns = calloc((size_t)count + 1, sizeof(*patterns));
    int *by_first = calloc((size_t)count + 1, sizeof(*by_first));
    bool ready = state.groups && state.owners && patterns && by_first;
    int pattern_count = ready ? find_patterns(&state, patterns) : -1;
    int numbered = 0;

    if (pattern_count >= 0) {
        SF_SORT(patterns, pattern_count, compare_patterns);
        for (int i = 0; i < pattern_count; i++) {
            place_pattern(&state, &patterns[i]);
            by_first[patterns[i].first] = patterns[i].group;
        }
        for (int i = 0; i < count; i++)
            items[i].group = by_first[items[i].group];
        place_even_splits(&state);
        for (int i = 0; i < count; i++) {
            struct group *group = &state.groups[items[i].group];

            group->number = group->number ? group->number : ++numbered;
            items[i].group = group->number - 1;
        }
    }
    free(state.groups);
    free(state.owners);
    free(patterns);
    free(by_first);
    return pattern_count < 0 ? -1 : numbered;
}
