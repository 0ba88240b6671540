/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "plugin/core/format/extra.h"

static void the_sites_part_is_kept_byte_for_byte(void **state)
{
    static const char *const cases[][2] = {
        {"", "{\"sfabric\":\"1;x\"}"},
        {"{ \"rack\": 7 }\n", "{ \"rack\": 7 ,\"sfabric\":\"1;x\"}\n"},
        {"rack 7, bay 2", "rack 7, bay 2 sfabric=1;x"},
        {"not_sfabric=3 sfabric_place=4", "not_sfabric=3 sfabric_place=4 sfabric=1;x"},
        {"{\"tool\":\"sfabric\"}", "{\"tool\":\"sfabric\",\"sfabric\":\"1;x\"}"},
    };

    (void)state;
    for (size_t i = 0; i < SF_COUNT(cases); i++) {
        char *first = sf_extra_set(cases[i][0], SF_EXTRA_SUMMARY, "an-older-value");
        char *second = sf_extra_set(first, SF_EXTRA_SUMMARY, "1;x");
        char *removed = sf_extra_set(second, SF_EXTRA_SUMMARY, NULL);
        size_t length = 0;

        assert_null(sf_extra_find(cases[i][0], SF_EXTRA_SUMMARY, &length));
        assert_string_equal(second, cases[i][1]);
        assert_memory_equal(sf_extra_find(second, SF_EXTRA_SUMMARY, &length), "1;x", 3);
        assert_int_equal(length, 3);
        assert_string_equal(removed, cases[i][0]);
        free(first);
        free(second);
        free(removed);
    }
}

static void ours_survives_a_tool_that_reformats(void **state)
{
    const char *extra = "{\n  \"sfabric\" : \"1;x\",\n  \"rack\": 7\n}";
    char *removed = sf_extra_set(extra, SF_EXTRA_SUMMARY, NULL);
    size_t length;

    (void)state;
    assert_non_null(sf_extra_find(extra, SF_EXTRA_SUMMARY, &length));
    assert_string_equal(removed, "{\n  \n  \"rack\": 7\n}");
    free(removed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sites_part_is_kept_byte_for_byte),
        cmocka_unit_test(ours_survives_a_tool_that_reformats),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
