/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The manual and the example configuration, held against the tables. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "plugin/core/check/finding.h"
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

/* The start of a finding's row in its page. */
static void format_row(const struct sf_finding_kind *kind, struct sf_text *row)
{
    static const char *const breaks[] = {
        [SF_BREAKS_NOTHING] = "", [SF_BREAKS_NETWORK] = " network", [SF_BREAKS_NVLINK] = " nvlink",
        [SF_BREAKS_GDR] = " gdr", [SF_BREAKS_ALL] = " all",
    };

    sf_text_printf(row, "\n| `%s` | %s", kind->id, sf_severity_key(kind->severity));
    if (kind->source == SF_FOUND_BY_CHECK)
        sf_text_printf(row, " |%s |", breaks[kind->breaks]);
}

/* The page has a row for each of the command's ids, in the table's order, and no other. */
static void assert_page_has_findings(const char *name, enum sf_finding_source source)
{
    char *page = read_source(name);
    const char *at = page;
    const char *previous = "";
    int rows = 0;

    for (int i = 0; i < SF_FINDING_KINDS; i++) {
        const struct sf_finding_kind *kind = &sf_finding_kinds[i];
        struct sf_text row = {0};

        /* An id with two severities has two rows in the table, and one in the page. */
        if (kind->source != source || strcmp(kind->id, previous) == 0)
            continue;
        format_row(kind, &row);

        const char *found = strstr(at, sf_text_get(&row));

        if (found)
            at = found;
        else
            fail_msg("%s lacks this row, or has it out of order:%s", name, sf_text_get(&row));
        sf_text_free(&row);
        previous = kind->id;
        rows++;
    }
    assert_int_equal(
        count(page, "` | error") + count(page, "` | warning") + count(page, "` | note"), rows);
    free(page);
}

static void the_pages_have_exactly_the_findings(void **state)
{
    (void)state;
    assert_page_has_findings("docs/findings.md", SF_FOUND_BY_CHECK);
    assert_page_has_findings("docs/doctor.md", SF_FOUND_BY_DOCTOR);
    assert_page_has_findings("docs/verify.md", SF_FOUND_BY_VERIFY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_page_has_exactly_the_kinds_and_options),
        cmocka_unit_test(the_page_and_the_example_have_exactly_the_keys),
        cmocka_unit_test(the_example_is_valid_with_its_settings_switched_on),
        cmocka_unit_test(the_pages_have_exactly_the_findings),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
