/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "plugin/core/node/facts.h"
#include "tools/sfabric/probe/port_roles.h"

static struct sf_facts facts;
static struct sf_summary summary;

static void start(int gpus)
{
    memset(&facts, 0, sizeof(facts));
    for (; facts.gpu_count < gpus; facts.gpu_count++)
        facts.gpus[facts.gpu_count].gres_index = facts.gpu_count;
}

/* Adds a port on a card of its own, beside the GPUs in `near`. */
static struct sf_port *add_port(enum sf_layer layer, int gbps, uint32_t near)
{
    struct sf_port *port = &facts.ports[facts.port_count++];

    *port = (struct sf_port){.layer = layer, .gbps = gbps, .state = SF_PORT_ACTIVE};
    snprintf(port->name, sizeof(port->name), "d%d:1", facts.port_count);
    snprintf(port->pci, sizeof(port->pci), "0000:%02x:00.0", facts.port_count);
    for (int gpu = 0; gpu < facts.gpu_count; gpu++)
        port->distance[gpu] = near >> gpu & 1 ? SF_DISTANCE_PIX : SF_DISTANCE_NODE;
    return port;
}

static void assert_choice(unsigned compute, unsigned dead)
{
    unsigned found[2] = {0};

    sf_port_roles_assign(&facts, NULL);
    for (int i = 0; i < facts.port_count; i++) {
        found[0] |= facts.ports[i].compute << i;
        found[1] |= facts.ports[i].dead_rail << i;
        assert_true(*facts.ports[i].reason);
    }
    assert_int_equal(found[0], compute);
    assert_int_equal(found[1], dead);
    sf_facts_summarise(&facts, &summary);
}

static void no_set_of_dead_rails_promotes_another_port(void **state)
{
    (void)state;
    for (unsigned down = 0; down < 256; down++) {
        start(8);
        for (int i = 0; i < 8; i++)
            add_port(SF_LAYER_IB, down >> i & 1 ? 10 : 400, 1U << i)->state =
                down >> i & 1 ? SF_PORT_DOWN : SF_PORT_ACTIVE;
        add_port(SF_LAYER_IB, 400, 0);
        add_port(SF_LAYER_IB, 400, 0);
        add_port(SF_LAYER_ROCE, 100, 0);
        assert_choice(255 & ~down, down);
    }
}

static void without_distances_a_gap_shows_in_the_count(void **state)
{
    (void)state;
    start(8);
    for (int i = 0; i < 9; i++)
        add_port(SF_LAYER_IB, 200, 0);
    add_port(SF_LAYER_ROCE, 200, 0);
    facts.ports[8].state = SF_PORT_DOWN;
    assert_choice(0xff, 0);
    facts.ports[2].state = SF_PORT_DOWN;
    assert_choice(0xfb, 0x04);
}

static void the_spare_port_of_a_dual_card_is_no_rail(void **state)
{
    (void)state;
    start(4);
    for (int i = 0; i < 4; i++)
        add_port(SF_LAYER_IB, 200, i < 2 ? 0x3 : 0xc)->state =
            i % 2 ? SF_PORT_DOWN : SF_PORT_ACTIVE;
    assert_choice(0x5, 0);
    facts.ports[2].state = SF_PORT_DOWN;
    assert_choice(0x1, 0x4);
}

static void a_far_port_serves_gpus_that_have_no_nearer_one(void **state)
{
    (void)state;
    start(2);
    add_port(SF_LAYER_IB, 200, 0x1)->distance[1] = SF_DISTANCE_SYS;
    add_port(SF_LAYER_IB, 200, 0)->distance[0] = SF_DISTANCE_SYS;
    assert_choice(0x3, 0);
}

static void a_slow_ethernet_card_by_the_gpus_does_not_beat_infiniband(void **state)
{
    (void)state;
    start(4);
    add_port(SF_LAYER_ROCE, 25, 0xf);
    add_port(SF_LAYER_ROCE, 25, 0xf);
    add_port(SF_LAYER_IB, 100, 0);
    assert_choice(0x4, 0);
    facts.gdr = SF_GDR_PEERMEM;
    sf_facts_summarise(&facts, &summary);
    assert_false(summary.gdr);
}

static void the_summary_numbers_gpus_as_slurm_does(void **state)
{
    (void)state;
    start(4);
    facts.gpus[0].links[1] = facts.gpus[1].links[0] = 4;
    facts.gpus[2].links[3] = facts.gpus[3].links[2] = 4;
    facts.gpus[0].gres_index = 2;
    facts.gpus[1].gres_index = 0;
    facts.gpus[2].gres_index = 1;
    facts.gpus[3].gres_index = -1;
    sf_facts_summarise(&facts, &summary);
    assert_int_equal(summary.gpu_count, 3);
    assert_int_equal(summary.unlisted_gpus, 1);
    assert_memory_equal(summary.peers, ((uint32_t[]){0x4, 0, 0x1}), 3 * sizeof(uint32_t));
    assert_false(summary.nvlink_fault);
    facts.gpus[1].fabric = SF_GPU_FABRIC_IN_PROGRESS;
    sf_facts_summarise(&facts, &summary);
    assert_true(summary.nvlink_fault);
}

static void only_a_tenants_partition_names_an_infiniband_network(void **state)
{
    (void)state;
    start(0);
    for (int i = 0; i < 2; i++) {
        struct sf_port *port = add_port(SF_LAYER_IB, 200, 0);

        port->pkeys[port->pkey_count++].value = 0xffff;
        port->pkeys[port->pkey_count++].value = i ? 0x0003 : 0x8003;
    }
    assert_choice(0x3, 0);
    assert_string_equal(summary.network, "");
    facts.ports[0].pkeys[0].value = facts.ports[1].pkeys[0].value = 0x7fff;
    facts.ports[1].pkeys[1].value = 0x8003;
    assert_choice(0x3, 0);
    assert_string_equal(summary.network, "pkey-8003");
    assert_int_equal(summary.pkey_count, 1);
}

static void a_dead_first_rail_keeps_the_roce_network(void **state)
{
    (void)state;
    start(2);
    SF_COPY(add_port(SF_LAYER_ROCE, 400, 0x1)->subnet, "10.1.0.0/16");
    SF_COPY(add_port(SF_LAYER_ROCE, 400, 0x2)->subnet, "10.2.0.0/16");
    facts.ports[0].state = SF_PORT_DOWN;
    assert_choice(0x2, 0x1);
    assert_string_equal(summary.network, "roce-10.1.0.0/16");
    assert_true(summary.ports[0].compute && !summary.ports[0].up);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_set_of_dead_rails_promotes_another_port),
        cmocka_unit_test(without_distances_a_gap_shows_in_the_count),
        cmocka_unit_test(the_spare_port_of_a_dual_card_is_no_rail),
        cmocka_unit_test(a_far_port_serves_gpus_that_have_no_nearer_one),
        cmocka_unit_test(a_slow_ethernet_card_by_the_gpus_does_not_beat_infiniband),
        cmocka_unit_test(the_summary_numbers_gpus_as_slurm_does),
        cmocka_unit_test(only_a_tenants_partition_names_an_infiniband_network),
        cmocka_unit_test(a_dead_first_rail_keeps_the_roce_network),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
