/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <time.h>

#include <cmocka.h>

#include "plugin/core/config/sbatch.h"

static void expect(const char *script, const char *request)
{
    struct sf_text value = {0};

    assert_int_equal(sf_sbatch_find_request(script, &value), request != NULL);
    assert_string_equal(sf_text_get(&value), request ? request : "");
    sf_text_free(&value);
}

static void the_option_in_each_spelling(void **state)
{
    (void)state;
    expect("#!/bin/sh\n#SBATCH --fabric=ib\n", "ib");
    expect("#SBATCH -N2\t--fabric  ib,gdr -t 5", "ib,gdr");
    expect("#SBATCH --fabric='ib, wait=5' # why\r\n", "ib, wait=5");
    expect("#SBATCH \"--fabric=ib\"#why", "ib");
    expect("#SBATCH --fabric=ib,\\ gdr\\", "ib, gdr");
    expect("#SBATCH --fabric=\n", "");
}

static void the_last_one_counts(void **state)
{
    (void)state;
    expect("#SBATCH --fabric=ib\n\n  # note\n#SBATCH --fabric=roce\n#SBATCH -N2\n", "roce");
    expect("#SBATCH --fabric=ib --fabric none\n", "none");
}

static void what_sbatch_would_not_read(void **state)
{
    (void)state;
    expect(NULL, NULL);
    expect("#SBATCH --fabric\n#SBATCH ib\n", NULL);
    expect("#SBATCH --fabrics=ib -J'x --fabric=ib' --comment=a\\ --fabric=ib\n", NULL);
    expect("#SBATCH -N2 # --fabric=ib\n##SBATCH --fabric=ib\n #SBATCH --fabric=ib\n", NULL);
    expect("#!/bin/sh\ntrue\n#SBATCH --fabric=ib\n", NULL);
    expect("#SBATCH --fabric=ib\n#SBATCH hetjob\n#SBATCH --fabric=roce\n", "ib");
    expect("#SBATCH -J'open\n#SBATCH --fabric=ib\n", "ib");
}

/* Slurm allows 4 MB. Quadratic work on any of these would take hours. */
static void the_largest_script_takes_linear_time(void **state)
{
    static const char *const pieces[] = {
        " ", "\n", "''", "\\", " a", " --fabric", " --fabric=x", "\n#SBATCH --fabric=x", "\n#",
    };

    (void)state;
    for (size_t i = 0; i < SF_COUNT(pieces); i++) {
        struct sf_text script = {0};

        sf_text_puts(&script, "#SBATCH ");
        while (script.length < 4 << 20 && !script.failed)
            sf_text_puts(&script, pieces[i]);
        sf_text_puts(&script, "\n#SBATCH --fabric=ib\n");

        clock_t start = clock();

        expect(sf_text_get(&script), "ib");
        assert_in_range((clock() - start) / CLOCKS_PER_SEC, 0, 4);
        sf_text_free(&script);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_option_in_each_spelling),
        cmocka_unit_test(the_last_one_counts),
        cmocka_unit_test(what_sbatch_would_not_read),
        cmocka_unit_test(the_largest_script_takes_linear_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
