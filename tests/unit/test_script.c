/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "plugin/core/util/text.h"
#include "tools/sfabric/check/script.h"

/* The values that NCCL_X is used with: "?" is one that is not known, and "!" marks one by rank. */
static void expect_values(const char *text, const char *expected)
{
    char *const environment[] = {"FROM_SHELL=shell", "SLURM_NNODES=9", NULL};
    struct sf_settings settings = {0};
    struct sf_text values = {0};
    struct sf_script script;
    struct sf_error error;

    sf_settings_read_environment(&settings, environment);
    if (sf_script_parse(&script, &settings, text, strlen(text), "job", &error) < 0)
        fail_msg("%s: %s", text, error.text);
    for (int i = 0; i < settings.count; i++)
        if (strcmp(settings.items[i].name, "NCCL_X") == 0)
            sf_text_printf(&values, "%s%s%s", values.length ? "|" : "",
                           settings.items[i].value ? settings.items[i].value : "?",
                           settings.items[i].per_rank ? "!" : "");
    if (strcmp(sf_text_get(&values), expected) != 0)
        fail_msg("%s gives \"%s\", not \"%s\"", text, sf_text_get(&values), expected);
    sf_text_free(&values);
    sf_settings_free(&settings);
}

static void every_way_to_set_a_variable(void **state)
{
    static const char *const texts[] = {
        "export A=b NCCL_X=1",
        "NCCL_X=1; export NCCL_X",
        "\357\273\277declare -x \"NCCL_X=1\" # NCCL_X=2\r\n",
        "setenv NCCL_X 1",
        "A=b NCCL_X=1 train >log 2>&1",
        "env NCCL_X='1' train",
        "srun --export=ALL,NCCL_X=1,B train",
        "#!/bin/sh\n#SBATCH --export NCCL_X=1\n",
        "mpirun \\\n -x NCCL_X=1 train",
        "mpiexec -genv NCCL_X 1 train",
        "apptainer run --env=NCCL_X=1 image",
        "export APPTAINERENV_NCCL_X=1",
        "srun /bin/bash -c 'export NCCL_X=1; train'",
        "cat >wrap <<'END'\nexport NCCL_X=1\ndon't\nEND\nsrun wrap",
        "run() { export NCCL_X=1; }",
        "test -e f && export NCCL_X=1",
        "ONE=1; export NCCL_X=${ONE}",
        "export NCCL_X=\"${NCCL_X:-1}\"",
    };

    (void)state;
    for (size_t i = 0; i < SF_COUNT(texts); i++)
        expect_values(texts[i], "1");
}

static void mentions_set_nothing(void **state)
{
    (void)state;
    expect_values("# export NCCL_X=1", "");
    expect_values("echo NCCL_X=1 \"export NCCL_X=2\"", "");
    expect_values("env | grep NCCL_X=1", "");
    expect_values("date\n#SBATCH --export=NCCL_X=1", "");
}

static void only_values_that_a_program_gets_count(void **state)
{
    (void)state;
    expect_values("export NCCL_X=1; module load a; export NCCL_X=2; train", "2");
    expect_values("export NCCL_X=1; unset NCCL_X; train", "");
    expect_values("export NCCL_X=1; train; export NCCL_X=2; train; unset NCCL_X", "1|2");
    expect_values("if [ -e f ]; then export NCCL_X=1; else export NCCL_X=2; fi", "1|2");
}

static void expansions_are_followed_where_they_can_be(void **state)
{
    (void)state;
    expect_values("export NCCL_X==$FROM_SHELL,'$a'\\ b", "=shell,$a b");
    expect_values("export NCCL_X=$(ls \"a)\" | head -1)", "?");
    expect_values("export NCCL_X=`ls`", "?");
    expect_values("export NCCL_X=$SOURCED", "?");
    expect_values("export NCCL_X=$SLURM_NNODES", "?");
    expect_values("A=(a b); export NCCL_X=$A", "?");
    expect_values("A=ab; export NCCL_X=${A%b}", "?");
}

static void values_that_follow_the_rank(void **state)
{
    (void)state;
    expect_values("export NCCL_X=mlx5_$SLURM_LOCALID", "?!");
    expect_values("i=$((LOCAL_RANK / 2)); export NCCL_X=mlx5_${i}", "?!");
    expect_values("srun bash -c \"NCCL_X=\\$SLURM_LOCALID train\"", "?!");
    expect_values("case $SLURM_LOCALID in\n0) NCCL_X=a ;;\n1) NCCL_X=b ;;\nesac\ntrain\nNCCL_X=c",
                  "a!|b!|c");
}

static void directives_give_the_request(void **state)
{
    static const char text[] =
        "#!/bin/sh\n#SBATCH --fabric 'IB, gdr' -N1 # -N2\n\nsrun --fabric=none a";
    struct sf_settings settings = {0};
    struct sf_script script;

    (void)state;
    assert_int_equal(sf_script_parse(&script, &settings, text, strlen(text), "job", NULL), 0);
    assert_true(script.has_request && script.request.gdr && script.one_node);
    assert_int_equal(script.request.network, SF_NETWORK_IB);
    sf_settings_free(&settings);
}

static void bad_scripts_are_refused_with_their_line(void **state)
{
    struct sf_settings settings = {0};
    struct sf_script script;
    struct sf_error error;

    (void)state;
    assert_int_equal(sf_script_parse(&script, &settings, "a\nb \"c\nd\n", 9, "job", &error), -1);
    assert_string_equal(error.text, "job:2: a quote is never closed");
    assert_int_equal(sf_script_parse(&script, &settings, "#\0!\0", 4, "job", &error), -1);
    assert_non_null(strstr(error.text, "UTF-16"));
    assert_int_equal(sf_script_parse(&script, &settings, "#!\ra\r", 5, "job", &error), -1);
    assert_non_null(strstr(error.text, "CR alone"));
    sf_settings_free(&settings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_to_set_a_variable),
        cmocka_unit_test(mentions_set_nothing),
        cmocka_unit_test(only_values_that_a_program_gets_count),
        cmocka_unit_test(expansions_are_followed_where_they_can_be),
        cmocka_unit_test(values_that_follow_the_rank),
        cmocka_unit_test(directives_give_the_request),
        cmocka_unit_test(bad_scripts_are_refused_with_their_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
