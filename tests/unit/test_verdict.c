/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "plugin/core/verdict.h"

/* A running job keeps its verdict across an upgrade, so this text must stay readable. */
static const char format_1[] =
    "{\"format\":1,\"request\":\"ib-nvlink,rails=1\",\"on_fault\":\"warn\",\"layer\":\"ib\","
    "\"reach\":\"assumed\",\"max_requeues\":3,\"set_env\":\"A=\\\"b\\\"\\nC=d\",\"nodes\":3,"
    "\"units\":2,\"pods\":2,\"fabric\":\"ib0\",\"rails\":1,\"gbps\":200,\"gpus_per_node\":4,"
    "\"nvlink_gen\":2,\"groups\":[{\"nodes\":\"a[1-2]\",\"unit\":\"u0\",\"ports\":\"mlx5_0:1\"},"
    "{\"same_ports\":true,\"nodes\":\"b1\",\"unit\":\"u1\",\"nvlinks\":6}]}";

static void format_1_reads_and_writes_back(void **state)
{
    struct sf_verdict *verdict = sf_verdict_parse(format_1, NULL);
    char *again = sf_verdict_format(verdict);
    struct sf_text line = {0};

    (void)state;
    assert_string_equal(again, format_1);
    assert_string_equal(verdict->policy.set_env, "A=\"b\"\nC=d");
    assert_string_equal(sf_verdict_find(verdict, "b1")->ports, "mlx5_0:1");
    assert_string_equal(sf_verdict_find(verdict, "a2")->domain, "");
    sf_verdict_describe(verdict, &line);
    assert_string_equal(
        line.data, "3 nodes in 2 units and 2 pods of ib0 (assumed), 1 x 200 Gb/s, NVLink 2 mesh");
    sf_text_free(&line);
    free(again);
    sf_verdict_destroy(verdict);
}

static void anything_else_is_refused(void **state)
{
    struct sf_error error;

    (void)state;
    assert_null(sf_verdict_parse("{\"format\":2}", &error));
    assert_non_null(strstr(error.text, "verdict format 2 is newer"));
    assert_null(sf_verdict_parse("{\"format\":1,\"request\":\"ib\"}", &error));
    assert_null(sf_verdict_parse("{\"format\":1,\"request\":", &error));
    assert_non_null(strstr(error.text, "cut short"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(format_1_reads_and_writes_back),
        cmocka_unit_test(anything_else_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
