/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "plugin/core/format/map.h"

static const char sample[] =
    "{\"format\": 1, \"scanned\": 1700000000, \"fabrics\": [\n"
    " {\"name\": \"ib0\", \"role\": \"compute\", \"reach\": \"observed\", \"rails\": 2,\n"
    "  \"isolated_rails\": true, \"units\": [\n"
    "  {\"name\": \"u0\", \"pod\": \"pod0\", \"uplink_percent\": 50, \"nodes\": [\"n2\", "
    "\"n1\"]},\n"
    "  {\"name\": \"u1\", \"pod\": \"pod0\", \"nodes\": [\"n3\"]}]},\n"
    " {\"name\": \"ib1\", \"role\": \"storage\", \"units\": [\n"
    "  {\"name\": \"u2\", \"pod\": \"pod1\", \"nodes\": [\"n1\", \"nfs\"]}]}],\n"
    "\"faults\": [{\"node\": \"n2\", \"kind\": \"slow-link\", \"detail\": \"a \\\"b\\\"\\u001b\",\n"
    "  \"guid\": \"00000000000000b1\"}],\n"
    "\"ports\": {\"n1\": \"ib0/00000000000000a1/400 ib1/00000000000000a2/200\",\n"
    "  \"n2\": \"ib0/00000000000000b1/100\"}}\n";

static void check_sample(const struct sf_map *map)
{
    assert_non_null(map);
    assert_int_equal(map->scanned, 1700000000);
    assert_true(map->fabrics[0].compute && map->fabrics[0].isolated_rails);
    assert_int_equal(map->fabrics[0].reach, SF_REACH_OBSERVED);
    assert_false(map->fabrics[1].compute);
    assert_int_equal(map->units[0].uplink_percent, 50);
    assert_int_equal(map->node_count, 4);
    assert_int_equal(sf_map_find_node(map, "n4"), -1);
    assert_int_equal(map->nodes[sf_map_find_node(map, "n3")].unit, 1);
    assert_int_equal(map->nodes[sf_map_find_node(map, "nfs")].unit, -1);

    const struct sf_map_node *node = &map->nodes[sf_map_find_node(map, "n1")];

    assert_int_equal(node->unit, 0);
    assert_int_equal(node->port_count, 2);
    assert_int_equal(node->ports[1].guid, 0xa2);
    assert_int_equal(node->ports[1].fabric, 1);
    assert_int_equal(node->ports[1].gbps, 200);
    assert_string_equal(map->nodes[map->faults[0].node].name, "n2");
    assert_string_equal(map->faults[0].detail, "a \"b\"?");
    assert_int_equal(map->faults[0].guid, 0xb1);
}

static void survives_a_round_trip(void **state)
{
    struct sf_map *map = sf_map_parse(sample, strlen(sample), "m", NULL);
    struct sf_text text = {0};

    (void)state;
    check_sample(map);
    sf_map_format(map, &text);
    sf_map_destroy(map);
    map = sf_map_parse(text.data, text.length, "m", NULL);
    check_sample(map);
    sf_map_destroy(map);
    sf_text_free(&text);
}

static void refuses_each_kind_of_damage(void **state)
{
    static const struct {
        const char *old;
        const char *new;
        const char *message;
    } cases[] = {
        {"\"format\": 1", "\"format\": 2", "m: map format 2 is newer"},
        {"\"fabrics\"", "\"fabric\"", "m:1: not a valid map: \"fabrics\" must be a JSON array"},
        {"\"storage\"", "\"disk\"", "m:6: not a valid map: the role of ib1"},
        {"\"name\": \"ib1\"", "\"name\": \"ib0\"", "two fabrics are named ib0"},
        {"\"rails\": 2", "\"rails\": 65", "m:2: not a valid map: \"rails\" must be from 0 to 64"},
        {"\"rails\": 2", "\"rails\": \"2\"", "\"rails\" must be a JSON int"},
        {"\"u1\"", "\"u0\"", "two units are named u0"},
        {"\"pod1\"", "\"pod0\"", "two pods are named pod0"},
        {"\"n3\"", "\"n1\"", "m:5: not a valid map: unit u1 lists n1, which already has a place"},
        {"\"n3\"", "\"n3 n4\"", "m:5: not a valid map: \"n3 n4\" cannot be a node's name"},
        {"\"n3\"", "\"n3\\u0000x\"", "cannot be a node's name"},
        {"\"n3\"", "3", "a node's name is missing or not a string"},
        {"\"n3\"", "", "unit u1 has no nodes"},
        {"\"storage\"", "\"compute\"", "unit u2 lists n1"},
        {"\"node\": \"n2\"", "\"node\": \"n9\"", "\"n9\" has a fault but is in no unit"},
        {"\"00000000000000b1\"", "\"b1\"", "a GUID has 16 hexadecimal digits"},
        {"\"n2\": ", "\"n9\": ", "m:11: not a valid map: \"n9\" has ports but is in no unit"},
        {"ib1/", "ib2/", "m:10: not a valid map: the ports of n1 must be"},
        {"/400", "/40000", "the ports of n1 must be"},
        {"b1/100", "a1/100", "port 00000000000000a1 is listed twice"},
    };

    (void)state;
    for (size_t i = 0; i < SF_COUNT(cases); i++) {
        const char *at = strstr(sample, cases[i].old);
        struct sf_text text = {0};
        struct sf_error error = {""};

        sf_text_printf(&text, "%.*s%s%s", (int)(at - sample), sample, cases[i].new,
                       at + strlen(cases[i].old));
        assert_null(sf_map_parse(text.data, text.length, "m", &error));
        sf_text_free(&text);
        if (!strstr(error.text, cases[i].message))
            fail_msg("expected %s, got %s", cases[i].message, error.text);
    }
}

static void refuses_every_truncation(void **state)
{
    (void)state;
    for (size_t length = 0; length < strlen(sample) - 1; length++)
        assert_null(sf_map_parse(sample, length, "m", NULL));
}

static void holds_nodes_up_to_the_limit(void **state)
{
    (void)state;
    for (int extra = 0; extra < 2; extra++) {
        struct sf_text text = {0};

        sf_text_puts(&text, "{\"format\": 1, \"fabrics\": [{\"name\": \"f\", \"role\": \"compute\","
                            "\"units\": [{\"name\": \"u\", \"pod\": \"p\", \"nodes\": [\"n\"");
        for (int i = 1; i < SF_MAX_NODES + extra; i++)
            sf_text_printf(&text, ",\"n%d\"", i);
        sf_text_puts(&text, "]}]}]}");

        struct sf_map *map = sf_map_parse(text.data, text.length, "m", NULL);

        assert_int_equal(map ? map->node_count : 0, extra ? 0 : SF_MAX_NODES);
        sf_map_destroy(map);
        sf_text_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(survives_a_round_trip),
        cmocka_unit_test(refuses_each_kind_of_damage),
        cmocka_unit_test(refuses_every_truncation),
        cmocka_unit_test(holds_nodes_up_to_the_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
