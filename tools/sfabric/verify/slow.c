/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/verify/slow.h"

#include <math.h>
#include <stdlib.h>

struct search {
    int count;
    sf_slow_measure *measure;
    void *context;
    int *group;
    double *gbs;
    double *best;
    double top;
    bool *tried; /* with a partner known to be good */
};

static int run_round(struct search *search)
{
    if (search->measure(search->context, search->group, search->gbs) < 0)
        return -1;
    for (int i = 0; i < search->count; i++) {
        if (search->group[i] >= 0) {
            search->best[i] = fmax(search->best[i], search->gbs[i]);
            search->top = fmax(search->top, search->gbs[i]);
        }
    }
    return 0;
}

static void pair_neighbours(struct search *search, int first)
{
    for (int i = 0; i < search->count; i++)
        search->group[(first + i) % search->count] = i / 2;
    /* Of an odd number, the last has no partner. */
    if (search->count % 2)
        search->group[(first + search->count - 1) % search->count] = -1;
}

/* Both of a good node's neighbours may be slow. Returns the number of pairs. */
static int pair_slow_with_good(struct search *search, double floor)
{
    int pairs = 0;
    int good = 0;

    for (int i = 0; i < search->count; i++)
        search->group[i] = -1;
    for (int i = 0; i < search->count; i++) {
        if (search->best[i] >= floor || search->tried[i])
            continue;
        while (good < search->count && search->best[good] < floor)
            good++;
        if (good == search->count)
            break;
        search->tried[i] = true;
        search->group[i] = pairs;
        search->group[good] = pairs;
        good++;
        pairs++;
    }
    return pairs;
}

static int run_rounds(struct search *search, double ceiling)
{
    /* Each node with both its neighbours in a ring, which takes three rounds if that is odd. */
    for (int first = 0; first < 2 + search->count % 2; first++) {
        pair_neighbours(search, first);
        if (run_round(search) < 0)
            return -1;
    }
    while (pair_slow_with_good(search, SF_SLOW_SHARE * fmin(search->top, ceiling)))
        if (run_round(search) < 0)
            return -1;
    return 0;
}

double sf_slow_search(int count, double ceiling, sf_slow_measure *measure, void *context,
                      double *best)
{
    struct search search = {
        .count = count,
        .measure = measure,
        .context = context,
        .group = calloc(count, sizeof(*search.group)),
        .gbs = calloc(count, sizeof(*search.gbs)),
        .best = best,
        .tried = calloc(count, sizeof(*search.tried)),
    };
    double reference = -1;

    if (ceiling <= 0)
        ceiling = INFINITY;
    for (int i = 0; i < count; i++)
        best[i] = 0;
    if (search.group && search.gbs && search.tried && run_rounds(&search, ceiling) == 0)
        reference = fmin(search.top, ceiling);
    free(search.group);
    free(search.gbs);
    free(search.tried);
    return reference;
}
