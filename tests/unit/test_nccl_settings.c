/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "plugin/core/env/nccl_list.h"
#include "plugin/core/env/nccl_names.h"
#include "plugin/core/env/settings.h"
#include "plugin/core/util/text.h"

/* What unmodified NCCL releases pick among mlx5_0 to mlx5_11, one bit a device. */
static void lists_select_what_nccl_does(void **state)
{
    static const struct {
        const char *text;
        unsigned selected;
        bool trap;
    } rows[] = {
        {"mlx5_1", 0xc02, false},
        {"mlx5_1:1", 0xc02, false},
        {"^mlx5_1", 0x3fd, false},
        {"=mlx5_1", 0x002, false},
        {"^=mlx5_1", 0xffd, false},
        {"=^mlx5_1", 0, true},
        {"mlx5_*", 0, true},
        {"^", 0, true},
        {"=mlx5_1:2", 0, false},
        {"=mlx5_0,=mlx5_3", 0x001, true},
        {"=mlx5_0, mlx5_3", 0x001, true},
        {"^mlx5_2,^mlx5_8", 0xffb, true},
        {"", 0xfff, false},
        {"=mlx5_3,,mlx5_0,", 0x009, false},
        {"=mlx5_0:1:0:0", 0x001, false},
        {"=mlx5_0::0:0", 0, true},
        {"\"=mlx5_0\"", 0, true},
    };
    struct sf_nccl_list list;

    (void)state;
    for (size_t i = 0; i < SF_COUNT(rows); i++) {
        bool trap = sf_nccl_list_parse(&list, rows[i].text, SF_NCCL_MAX_ADAPTERS, NULL) < 0;
        unsigned selected = 0;

        for (int device = 0; device < 12; device++) {
            char name[24];

            snprintf(name, sizeof(name), "mlx5_%d", device);
            selected |= (unsigned)sf_nccl_list_selects(&list, name, 1) << device;
        }
        if (selected != rows[i].selected || trap != rows[i].trap)
            fail_msg("%s selects %#x, trap %d", rows[i].text, selected, trap);
    }
}

static void entries_past_the_limit_are_lost(void **state)
{
    struct sf_nccl_list list;
    struct sf_error trap;

    (void)state;
    assert_int_equal(sf_nccl_list_parse(&list, "a,b", 2, &trap), 0);
    assert_int_equal(sf_nccl_list_parse(&list, "a,b,c", 2, &trap), -1);
    assert_string_equal(trap.text, "NCCL reads only its first 2 names");
    assert_false(sf_nccl_list_selects(&list, "c", -1));
}

static void slips_get_a_suggestion_and_other_names_none(void **state)
{
    static const char *const slips[][2] = {
        {"NCCL_IB_HAC", "NCCL_IB_HCA"},         {"NCLL_DEBUG", "NCCL_DEBUG"},
        {"nccl_debug", "NCCL_DEBUG"},           {"NCCL_IB_DISABLED", "NCCL_IB_DISABLE"},
        {"NCCL_DISABLE_IB", "NCCL_IB_DISABLE"}, {"NCCL_SOCKET_IF_NAMES", "NCCL_SOCKET_IFNAME"},
    };
    static const char *const others[] = {
        "NCCL_HOME",
        "NCCL_ROOT",
        "NCCL_VERSION",
        "NCCL_DIR",
        "NCCL_BLOCKING_WAIT",
        "NCCL_TIMEOUT",
        "NCCL_LIB_DIR",
        "NCCL_PATH",
        "RCCL_DEBUG",
        "NVCC_DEBUG",
        "NCCL_TESTS_SPLIT",
        "NCCL_PLUGIN_P2P",
        "",
    };
    char meant[SF_NAME_SIZE];

    (void)state;
    for (size_t i = 0; i < SF_COUNT(slips); i++) {
        assert_int_equal(sf_nccl_name_kind(slips[i][0]), SF_NCCL_NAME_UNKNOWN);
        assert_true(sf_nccl_name_suggest(slips[i][0], meant));
        assert_string_equal(meant, slips[i][1]);
    }
    for (size_t i = 0; i < SF_COUNT(others); i++)
        if (sf_nccl_name_suggest(others[i], meant))
            fail_msg("%s was taken for %s", others[i], meant);
}

static void conf_lines_are_read_as_nccl_reads_them(void **state)
{
    static const struct {
        const char *text;
        const char *value; /* of A */
        const char *flaw;
    } rows[] = {
        {"A==x\nA=later", "=x", NULL},
        {"# A=1\n\nprose\nA=2", "2", NULL},
        {"A=\"x\"", "\"x\"", "quotes"},
        {"A=x # why", "x # why", "comment"},
        {"A=x ", "x ", "white space"},
        {"A=x\r\n", "x", "CRLF"},
        {"export A=x", NULL, "export"},
        {"A = x", NULL, "white space"},
        {"\xef\xbb\xbf"
         "A=x",
         NULL, "byte-order mark"},
    };

    (void)state;
    for (size_t i = 0; i < SF_COUNT(rows); i++) {
        struct sf_settings settings = {0};

        sf_settings_parse_conf(&settings, rows[i].text, "nccl.conf");
        assert_int_equal(settings.count, 1);
        assert_string_equal(settings.items[0].name, "A");
        if (rows[i].value)
            assert_string_equal(sf_settings_get(&settings, "A"), rows[i].value);
        else
            assert_null(sf_settings_find(&settings, "A"));
        if (rows[i].flaw)
            assert_non_null(strstr(settings.items[0].flaw, rows[i].flaw));
        else
            assert_null(settings.items[0].flaw);
        sf_settings_free(&settings);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_select_what_nccl_does),
        cmocka_unit_test(entries_past_the_limit_are_lost),
        cmocka_unit_test(slips_get_a_suggestion_and_other_names_none),
        cmocka_unit_test(conf_lines_are_read_as_nccl_reads_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
