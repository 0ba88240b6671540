/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The man pages and the example configuration, held against the tables. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "plugin/core/config/conf.h"
#include "plugin/core/util/file.h"

/* A file of the source tree, without roff's backslashes. */
static char *read_source(const char *name)
{
    const char *top = getenv("srcdir");
    char path[4096];
    size_t kept = 0;

    snprintf(path, sizeof(path), "%s/%s", top ? top : ".", name);

    char *text = sf_file_read(path, 1 << 20, NULL, NULL);

    assert_non_null(text);
    for (size_t i = 0; text && text[i]; i++)
        if (text[i] != '\\')
            text[kept++] = text[i];
    if (text)
        text[kept] = '\0';
    return text;
}

static int count(const char *text, const char *part)
{
    int found = 0;

    for (; (text = strstr(text, part)); text++)
        found++;
    return found;
}

static void the_page_has_exactly_the_kinds_and_options(void **state)
{
    char *page = read_source("docs/man/slurm-fabric.7");
    const char *(*const tables[])(size_t) = {sf_request_kind, sf_request_option};
    int rows = 0;

    (void)state;
    for (size_t t = 0; t < SF_COUNT(tables); t++) {
        for (size_t i = 0; tables[t](i); i++, rows++) {
            char tag[64];

            snprintf(tag, sizeof(tag), "\n.B %s\n", tables[t](i));
            if (!strstr(page, tag))
                fail_msg("slurm-fabric(7) lacks %s", tables[t](i));
        }
    }
    assert_int_equal(count(page, ".TP\n.B ") + count(page, ".TQ\n.B "), rows);
    free(page);
}

static void the_page_and_the_example_have_exactly_the_keys(void **state)
{
    char *page = read_source("docs/man/fabric.conf.5");
    char *example = read_source("etc/fabric.conf.example");
    int distinct = 0;

    (void)state;
    for (size_t i = 0; sf_conf_key(i); i++) {
        char tag[64];
        size_t first = 0;

        snprintf(tag, sizeof(tag), "\n.BR %s= ", sf_conf_key(i));
        if (!strstr(page, tag))
            fail_msg("fabric.conf(5) lacks %s", sf_conf_key(i));
        snprintf(tag, sizeof(tag), "%s=", sf_conf_key(i));
        if (!strstr(example, tag))
            fail_msg("fabric.conf.example lacks %s", sf_conf_key(i));
        while (strcmp(sf_conf_key(first), sf_conf_key(i)) != 0)
            first++;
        distinct += first == i;
    }
    assert_int_equal(count(page, ".TP\n.BR ") + count(page, ".TQ\n.BR "), distinct);
    free(page);
    free(example);
}

static void the_example_is_valid_with_its_settings_switched_on(void **state)
{
    char *example = read_source("etc/fabric.conf.example");
    struct sf_error error = {""};

    (void)state;
    for (char *line = example; (line = strstr(line, "\n#")); line++)
        if (line[2] != ' ')
            line[1] = ' ';

    struct sf_conf *conf = sf_conf_parse(example, strlen(example), "example", &error);

    assert_string_equal(error.text, "");
    assert_int_equal(conf->node_count, 3);
    sf_conf_destroy(conf);
    free(example);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_page_has_exactly_the_kinds_and_options),
        cmocka_unit_test(the_page_and_the_example_have_exactly_the_keys),
        cmocka_unit_test(the_example_is_valid_with_its_settings_switched_on),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
