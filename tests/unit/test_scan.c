/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The scan's model on random fat trees with random faults, and with what nodes publish. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "tools/sfabric/scan/scan.h"

#define MAX_HOSTS 160
#define MAX_RAILS 8
#define SPINES 3

struct cable {
    int leaf; /* 0 if it is dead */
    int gbps;
};

struct tree {
    int subnet;
    int hosts;
    int rails;
    bool plain;
    bool unnamed;
    int unit[MAX_HOSTS];
    int pod[MAX_HOSTS];
    struct cable cables[MAX_HOSTS][MAX_RAILS];
    const char *fault[MAX_HOSTS];
};

static int pick(unsigned *seed, int low, int high)
{
    return low + rand_r(seed) % (high - low + 1);
}

static uint64_t port_guid(int subnet, int host, int rail)
{
    return (uint64_t)(subnet + 1) << 32 | (uint64_t)(host << 8 | rail);
}

static void add_unit(struct tree *tree, int pod, int size)
{
    int unit = tree->hosts ? tree->unit[tree->hosts - 1] + 1 : 0;

    for (; size > 0; size--, tree->hosts++) {
        tree->unit[tree->hosts] = unit;
        tree->pod[tree->hosts] = pod;
        for (int rail = 0; rail < tree->rails; rail++)
            tree->cables[tree->hosts][rail] =
                (struct cable){1 + unit * MAX_RAILS + (tree->plain ? 0 : rail), 400};
    }
}

static struct sf_cable_end switch_end(const struct tree *tree, int number, int port)
{
    return (struct sf_cable_end){SF_DEVICE_SWITCH,
                                 (uint64_t)(tree->subnet + 1) << 48 | (uint64_t)number, port,
                                 "switch", true};
}

static void join(struct sf_graph *graph, struct sf_cable_end near, struct sf_cable_end far,
                 int gbps)
{
    assert_int_equal(sf_graph_cable(graph, &near, &far, gbps, 1, NULL), 0);
}

static void cable_tree(struct sf_graph *graph, const struct tree *tree)
{
    for (int host = 0; host < tree->hosts; host++) {
        for (int rail = 0; rail < tree->rails; rail++) {
            const struct cable *cable = &tree->cables[host][rail];
            int leaf = 1 + tree->unit[host] * MAX_RAILS + (tree->plain ? 0 : rail);
            char name[32];

            snprintf(name, sizeof(name), tree->unnamed ? "MT4129 %d %d" : "n%d mlx5_%d", host,
                     rail);
            if (cable->leaf)
                join(graph, switch_end(tree, cable->leaf, 100),
                     (struct sf_cable_end){SF_DEVICE_ADAPTER, port_guid(tree->subnet, host, rail),
                                           1, name, true},
                     cable->gbps);
            for (int i = 0; i < SPINES; i++) {
                int spine = 1000 + tree->pod[host] * SPINES + i;

                join(graph, switch_end(tree, leaf, 1 + i), switch_end(tree, spine, leaf), 400);
                join(graph, switch_end(tree, spine, 255), switch_end(tree, 2000, spine - 999), 400);
            }
        }
    }
}

/* At most one fault a unit: one host among three or more is a minority. */
static void break_cables(struct tree *tree, unsigned *seed)
{
    struct cable *waiting = NULL;
    int waiting_host = 0;

    for (int start = 0, end = 0; start < tree->hosts; start = end) {
        while (end < tree->hosts && tree->unit[end] == tree->unit[start])
            end++;

        int host = pick(seed, start, end - 1);
        struct cable *cable = &tree->cables[host][pick(seed, 0, tree->rails - 1)];
        int kind = pick(seed, 0, 3);

        if (kind == 0) {
            cable->leaf = 0;
            tree->fault[host] = SF_FAULT_DEAD;
        } else if (kind == 1) {
            cable->gbps = 100;
            tree->fault[host] = SF_FAULT_SLOW;
        } else if (kind == 2 && !waiting) {
            waiting = cable;
            waiting_host = host;
        } else if (kind == 2) {
            struct cable other = *waiting;

            *waiting = *cable;
            *cable = other;
            tree->fault[host] = tree->fault[waiting_host] = SF_FAULT_MISCABLED;
            waiting = NULL;
        }
    }
}

static void scan_trees(struct sf_scan *scan, const struct tree *trees, int count,
                       const struct sf_host_index *host_index, const struct sf_map *last)
{
    struct sf_graph graph = {0};
    struct sf_scan_input input = {&graph, host_index, .last = last};

    for (int i = 0; i < count; i++)
        cable_tree(&graph, &trees[i]);
    assert_int_equal(sf_scan_build(scan, &input, NULL), 0);
    sf_graph_free(&graph);
}

static void check_map(const struct sf_map *map, const struct tree *tree, unsigned round)
{
    assert_int_equal(map->fabric_count, 1);
    assert_int_equal(map->fabrics[0].rails, tree->rails);
    assert_int_equal(map->node_count, tree->hosts);
    for (int host = 0; host < tree->hosts; host++) {
        char name[16];
        char expected[200];
        char found[200];
        const char *kind = "healthy";

        snprintf(name, sizeof(name), "n%d", host);

        int node = sf_map_find_node(map, name);
        const struct sf_map_unit *unit = &map->units[map->nodes[node].unit];

        for (int i = 0; i < map->fault_count; i++)
            kind = map->faults[i].node == node ? map->faults[i].kind : kind;
        snprintf(found, sizeof(found), "%u %s %s %s %s", round, name, unit->pod, unit->name, kind);
        snprintf(expected, sizeof(expected), "%u %s pod%d u%d %s", round, name, tree->pod[host],
                 tree->unit[host], tree->fault[host] ? tree->fault[host] : "healthy");
        assert_string_equal(found, expected);
    }
}

static void faults_mark_their_nodes_and_change_nothing_else(void **state)
{
    const struct sf_host_index host_index = {0};

    (void)state;
    for (unsigned round = 0; round < 400; round++) {
        unsigned seed = round;
        struct tree tree = {.rails = pick(&seed, 2, MAX_RAILS), .plain = pick(&seed, 0, 1)};
        struct sf_scan clean;
        struct sf_scan broken;

        for (int pod = 0, pods = pick(&seed, 1, 4); pod < pods; pod++)
            for (int units = pick(&seed, 1, 4); units > 0; units--)
                add_unit(&tree, pod, pick(&seed, 3, 10));
        scan_trees(&clean, &tree, 1, &host_index, NULL);
        check_map(clean.map, &tree, round);
        break_cables(&tree, &seed);
        /* With two rails, only the last map says for sure which of a host's cables has moved. */
        scan_trees(&broken, &tree, 1, &host_index, tree.rails == 2 ? clean.map : NULL);
        check_map(broken.map, &tree, round);
        sf_scan_free(&clean);
        sf_scan_free(&broken);
    }
}

/* Each host has two ports on each of subnets 0 and 1, and chose those of `compute`. */
static void publish(struct sf_host_index *host_index, int hosts, int compute)
{
    for (int host = 0; host < hosts; host++) {
        struct sf_summary summary = {.port_count = 4};
        char name[16];

        for (int i = 0; i < summary.port_count; i++) {
            summary.ports[i] = (struct sf_summary_port){.guid = port_guid(i / 2, host, i % 2),
                                                        .layer = SF_LAYER_IB,
                                                        .up = true,
                                                        .compute = i / 2 == compute};
            snprintf(summary.ports[i].name, SF_NAME_SIZE, "ibp%d:1", i);
        }
        snprintf(name, sizeof(name), "n%d", host);
        assert_int_equal(sf_host_index_add(host_index, name, name, NULL), 0);
        assert_int_equal(sf_host_index_publish(host_index, name, &summary, NULL), 0);
    }
}

static void summaries_name_adapters_and_break_ties(void **state)
{
    (void)state;
    for (int compute = 0; compute < 2; compute++) {
        struct tree trees[2] = {{.subnet = 0, .rails = 2, .unnamed = true},
                                {.subnet = 1, .rails = 2, .unnamed = true}};
        struct sf_host_index host_index = {0};
        struct sf_scan scan;

        add_unit(&trees[0], 0, 4);
        add_unit(&trees[1], 0, 4);
        trees[compute].cables[2][1].leaf = 0;
        publish(&host_index, 4, compute);
        scan_trees(&scan, trees, 2, &host_index, NULL);
        assert_int_equal(scan.map->fabric_count, 2);
        assert_true(scan.map->fabrics[0].compute && !scan.map->fabrics[1].compute);
        assert_int_equal(scan.map->nodes[0].ports[2 * compute].fabric, 0);
        assert_int_equal(scan.map->units[0].node_count, 4);
        assert_int_equal(scan.map->fault_count, 1);
        assert_int_equal(scan.map->faults[0].guid, port_guid(compute, 2, 1));
        assert_string_equal(sf_text_get(&scan.warnings), "");
        sf_scan_free(&scan);

        /* A scan from a host that is only on the storage fabric must not make that compute. */
        scan_trees(&scan, &trees[!compute], 1, &host_index, NULL);
        assert_false(scan.map->fabrics[0].compute);
        assert_int_equal(scan.map->nodes[0].unit, -1);
        sf_scan_free(&scan);
        sf_host_index_free(&host_index);
    }
}

static void a_node_goes_by_its_name_its_host_name_or_their_short_forms(void **state)
{
    struct sf_host_index host_index = {0};

    (void)state;
    sf_host_index_add(&host_index, "n1", "n1", NULL);
    sf_host_index_add(&host_index, "n1", "rack1-slot1.example.org", NULL);
    sf_host_index_add(&host_index, "n2", "shared", NULL);
    sf_host_index_add(&host_index, "n3", "shared", NULL);
    sf_host_index_add(&host_index, "n4", "n1", NULL);
    assert_string_equal(sf_host_index_resolve(&host_index, "n1"), "n1");
    assert_string_equal(sf_host_index_resolve(&host_index, "RACK1-SLOT1"), "n1");
    assert_null(sf_host_index_resolve(&host_index, "shared"));
    assert_null(sf_host_index_resolve(&host_index, "n5"));
    sf_host_index_free(&host_index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(faults_mark_their_nodes_and_change_nothing_else),
        cmocka_unit_test(summaries_name_adapters_and_break_ties),
        cmocka_unit_test(a_node_goes_by_its_name_its_host_name_or_their_short_forms),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
