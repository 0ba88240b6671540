/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tools/sfabric/verify/slow.h"

#define MOST 512

struct cluster {
    int count;
    double gbs[MOST];
    int rounds;
    int fail_at; /* the round that fails, or 0 */
};

/* A pair runs at the pace of its slower node. */
static int measure(void *context, const int *group, double *gbs)
{
    struct cluster *cluster = context;

    for (int i = 0; i < cluster->count; i++) {
        int members = 0;

        gbs[i] = INFINITY;
        for (int k = 0; k < cluster->count && group[i] >= 0; k++) {
            if (group[k] == group[i]) {
                gbs[i] = fmin(gbs[i], cluster->gbs[k]);
                members++;
            }
        }
        assert_int_equal(members, group[i] < 0 ? 0 : 2);
    }
    return ++cluster->rounds == cluster->fail_at ? -1 : 0;
}

static struct cluster cluster_of(int count, unsigned slow)
{
    struct cluster cluster = {.count = count};

    for (int i = 0; i < count; i++)
        cluster.gbs[i] = i < 32 && slow >> i & 1 ? 100 : 370;
    return cluster;
}

/* It takes two good nodes side by side to show what is possible. Otherwise none is blamed. */
static void exactly_the_slow_nodes_are_named(void **state)
{
    (void)state;
    for (int count = 3; count <= 9; count++) {
        for (unsigned slow = 0; slow < 1U << count; slow++) {
            struct cluster cluster = cluster_of(count, slow);
            unsigned good = ~slow & ((1U << count) - 1);
            bool good_pair = good & (good >> 1 | good << (count - 1));
            double best[MOST];
            double reference = sf_slow_search(count, 0, measure, &cluster, best);
            unsigned named = 0;

            for (int i = 0; i < count; i++)
                named |= (unsigned)(best[i] < SF_SLOW_SHARE * reference) << i;
            assert_int_equal(named, good_pair ? slow : 0);
        }
    }
}

static void rounds_do_not_grow_with_the_cluster(void **state)
{
    struct cluster cluster = cluster_of(MOST - 1, 0x505);
    double best[MOST];

    (void)state;
    sf_slow_search(cluster.count, 0, measure, &cluster, best);
    assert_int_equal(cluster.rounds, 4);
}

static void a_pair_above_the_expectation_does_not_make_the_rest_slow(void **state)
{
    struct cluster cluster = cluster_of(4, 0);
    double best[MOST];

    (void)state;
    cluster.gbs[0] = cluster.gbs[1] = 900;
    assert_int_equal(sf_slow_search(4, 370, measure, &cluster, best), 370);
}

static void a_failed_round_ends_the_search(void **state)
{
    struct cluster cluster = cluster_of(5, 1);
    double best[MOST];

    (void)state;
    cluster.fail_at = 2;
    assert_true(sf_slow_search(5, 0, measure, &cluster, best) < 0);
    assert_int_equal(cluster.rounds, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exactly_the_slow_nodes_are_named),
        cmocka_unit_test(rounds_do_not_grow_with_the_cluster),
        cmocka_unit_test(a_pair_above_the_expectation_does_not_make_the_rest_slow),
        cmocka_unit_test(a_failed_round_ends_the_search),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
