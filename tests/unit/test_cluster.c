/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Joining summaries, the map and fabric.conf, and telling degraded nodes from their peers. */
#include "tests/unit/site_model.h"

static const char *fabric_of(const struct model *model, int node)
{
    int fabric = model->cluster->nodes[node].fabric;

    return fabric < 0 ? "" : model->cluster->fabrics[fabric].name;
}

static void add_nodes(struct model *model, int count, int unit, int rails)
{
    while (count--)
        model_add(model, unit, 8, rails);
}

static void degraded_is_judged_by_peers(void **state)
{
    struct model *model = *state;

    add_nodes(model, 7, 0, 8);
    model->summaries[1].ports[2].gbps = 200;
    model->summaries[2].nvlinks[5] = 12;
    model->summaries[3].nvlink_fault = true;

    const struct sf_node *nodes = model_build(model);

    assert_null(nodes[0].fault);
    assert_string_equal(nodes[1].fault, "mlx5_2:1 runs at 200 of 400 Gb/s (7 of 8 rails healthy)");
    assert_string_equal(nodes[2].fault, "GPU 5 has 12 of 18 NVLinks");
    assert_int_equal(nodes[2].healthy_gpus, 0xdf);
    assert_true(nodes[3].nvlink_degraded && !nodes[3].rails_degraded);
}

static void an_adapter_that_is_gone_keeps_its_position(void **state)
{
    struct model *model = *state;
    struct sf_summary *summary = &model->summaries[1];

    add_nodes(model, 3, 0, 8);
    memmove(summary->ports + 2, summary->ports + 3, 5 * sizeof(*summary->ports));
    summary->port_count = 7;

    const struct sf_node *nodes = model_build(model);

    assert_int_equal(nodes[1].nominal_rails, 8);
    assert_int_equal(nodes[1].healthy_rails, 0xfb);
    assert_string_equal(nodes[1].ports->names[3], "mlx5_3:1");
}

static void other_builds_are_not_faults(void **state)
{
    struct model *model = *state;

    add_nodes(model, 4, 0, 8);
    add_nodes(model, 1, 1, 4);
    for (int i = 0; i < 3; i++) { /* CASES 24 and 28: a port never cabled, and 8 links on all */
        struct sf_summary *summary = model_add(model, -1, 8, 5);

        summary->gpu_model++;
        summary->ports[4].up = false;
        memset(summary->nvlinks, 8, 8);
        SF_COPY(summary->network, "pkey-8003");
    }

    const struct sf_node *nodes = model_build(model);

    for (int i = 0; i < model->count; i++)
        assert_null(nodes[i].fault);
    assert_int_equal(nodes[4].nominal_rails, 4);
    assert_int_equal(nodes[5].nominal_rails, 4);
}

static void declarations_outrank_peers_and_stand_in_for_facts(void **state)
{
    struct model *model = *state;

    add_nodes(model, 2, 0, 7);
    add_nodes(model, 2, -1, 8);
    model->silent[2] = model->silent[3] = true;
    model->conf = "NodeName=n[00-02] Rails=8 Rate=400 NVLinkGroups=0-7\n"
                  "FabricName=cloud Nodes=n[02-03] Type=efa Unit=zone1\n";

    const struct sf_node *nodes = model_build(model);
    const struct sf_request request = {.network = SF_NETWORK_RDMA, .nvlink = true};
    struct sf_error why;

    assert_true(nodes[0].rails_degraded);
    assert_string_equal(fabric_of(model, 2), "cloud");
    assert_int_equal(model->cluster->fabrics[nodes[2].fabric].reach, SF_REACH_DECLARED);
    assert_true(sf_cluster_node_serves(model->cluster, 2, &request, &why));
    assert_false(sf_cluster_node_serves(model->cluster, 3, &request, &why));
    assert_non_null(strstr(why.text, "has published no facts"));
}

static void only_some_networks_may_be_assumed(void **state)
{
    struct model *model = *state;
    const struct {
        enum sf_layer layer;
        const char *network, *fabric;
    } cases[] = {
        {SF_LAYER_IB, "", ""},
        {SF_LAYER_IB, "pkey-8003", "pkey-8003"},
        {SF_LAYER_IB, "pkey-8004", "pkey-8004"},
        {SF_LAYER_ROCE, "roce-10.1.0.0/24", "roce0"},
        {SF_LAYER_ROCE, "roce-10.2.0.0/24", "roce0"},
        {SF_LAYER_EFA, "efa", "efa0"},
    };

    for (size_t i = 0; i < SF_COUNT(cases); i++) {
        struct sf_summary *summary = model_add(model, -1, 8, 1);

        summary->ports[0].layer = cases[i].layer;
        SF_COPY(summary->network, cases[i].network);
    }

    const struct sf_node *nodes = model_build(model);

    for (size_t i = 0; i < SF_COUNT(cases); i++)
        assert_string_equal(fabric_of(model, (int)i), cases[i].fabric);
    assert_int_equal(nodes[0].unplaced, SF_LAYER_IB);
    assert_int_not_equal(nodes[3].unit, nodes[4].unit);
    assert_int_equal(model->cluster->fabrics[nodes[3].fabric].reach, SF_REACH_ASSUMED);
}

static void guids_outrank_names_and_the_map_tells_storage(void **state)
{
    struct model *model = *state;

    add_nodes(model, 1, 0, 3);
    model_build(model);

    struct sf_map_port wrong = {0x9999, 0, 400};
    struct sf_map_port ports[] = {{0x1000, 1, 400}, {0x1001, 2, 400}, {0x1002, 1, 400}};
    struct sf_map_node nodes[] = {{"localhost", 1, ports, 3}, {"n00", 0, &wrong, 1}};
    struct sf_map_unit units[] = {{"u0", "pod0", 0}, {"u1", "pod1", 1}};
    struct sf_map_fabric fabrics[] = {
        {"ib0", true, SF_LAYER_IB}, {"ib1", true, SF_LAYER_IB}, {"ib2", false, SF_LAYER_IB}};
    const struct sf_map map = {0, fabrics, 3, units, 2, nodes, 2};
    const struct sf_cluster_source source = {"n00", model->extras[0]};

    sf_cluster_destroy(model->cluster);
    model->cluster = sf_cluster_create(&source, 1, &map, NULL, NULL);
    assert_string_equal(fabric_of(model, 0), "ib1");
    assert_int_equal(model->cluster->nodes[0].nominal_rails, 2);
    assert_string_equal(model->cluster->nodes[0].ports->names[1], "mlx5_2:1");
}

static void a_login_node_sees_what_the_controller_published(void **state)
{
    struct model *model = *state;
    struct sf_cluster_source sources[4] = {[2] = {"junk", "sfabric=99;later"}};
    char *extras[2];

    add_nodes(model, 2, 3, 8);
    model->summaries[1].ports[4].up = false;
    model_build(model);
    for (int i = 0; i < 2; i++) {
        struct sf_text place = {0};

        sf_cluster_format_place(model->cluster, i, &place);
        extras[i] = sf_extra_set(model->extras[i], SF_EXTRA_PLACE, place.data);
        sources[i] = (struct sf_cluster_source){model->names[i], extras[i]};
        sf_text_free(&place);
    }

    struct sf_cluster *seen = sf_cluster_create(sources, 4, NULL, NULL, NULL);

    assert_string_equal(seen->units[seen->nodes[0].unit].name, "u3");
    assert_string_equal(seen->nodes[1].fault, model->cluster->nodes[1].fault);
    assert_int_equal(seen->nodes[2].facts, SF_NODE_UNREADABLE);
    assert_null(seen->nodes[3].name);
    sf_cluster_destroy(seen);
    free(extras[0]);
    free(extras[1]);
}

static void too_many_nodes_are_refused(void **state)
{
    struct sf_error error;

    (void)state;
    assert_null(sf_cluster_create(NULL, SF_MAX_NODES + 1, NULL, NULL, &error));
    assert_string_equal(error.text, "65537 nodes are more than the limit of 65536");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        MODEL_TEST(degraded_is_judged_by_peers),
        MODEL_TEST(an_adapter_that_is_gone_keeps_its_position),
        MODEL_TEST(other_builds_are_not_faults),
        MODEL_TEST(declarations_outrank_peers_and_stand_in_for_facts),
        MODEL_TEST(only_some_networks_may_be_assumed),
        MODEL_TEST(guids_outrank_names_and_the_map_tells_storage),
        MODEL_TEST(a_login_node_sees_what_the_controller_published),
        cmocka_unit_test(too_many_nodes_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
