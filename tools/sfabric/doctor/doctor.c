/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/doctor/doctor.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/format/extra.h"
#include "tools/sfabric/util/command.h"

static const char *const colours[] = {
    [SF_SEVERITY_NOTE] = "\033[1;36m",
    [SF_SEVERITY_WARNING] = "\033[1;33m",
    [SF_SEVERITY_ERROR] = "\033[1;31m",
};

/* Appends the text as one sanitized line. */
static SF_PRINTF(2, 0) void append_line(struct sf_text *text, const char *format, va_list args)
{
    char *line = NULL;

    if (vasprintf(&line, format, args) < 0) {
        sf_text_puts(text, "(out of memory)");
        return;
    }
    for (char *at = line; *at; at++)
        if (*at == '\n')
            *at = ' ';
    sf_text_sanitize(line, false);
    sf_text_puts(text, line);
    free(line);
}

void sf_doctor_find(struct sf_doctor *doctor, enum sf_finding_id id, const char *format, ...)
{
    struct sf_text message = {0};
    const char *colour = NULL;
    va_list args;

    va_start(args, format);
    append_line(&message, format, args);
    va_end(args);

    struct sf_finding_line line = sf_finding_line(id, sf_text_get(&message));

    if (line.severity == SF_SEVERITY_ERROR)
        doctor->errors = true;
    if (sf_command_colour(stdout))
        colour = colours[line.severity];
    sf_finding_line_format(line, colour, &doctor->lines);
    sf_text_puts(&doctor->lines, "\n");
    sf_json_add_array(sf_finding_line_to_json(line, doctor->findings), "fix");
    sf_text_free(&message);
}

static void add_fix(struct sf_doctor *doctor, const char *path, int number, const char *text)
{
    struct json_object *finding =
        json_object_array_get_idx(doctor->findings, json_object_array_length(doctor->findings) - 1);
    struct json_object *fix = sf_json_append_object(json_object_object_get(finding, "fix"));

    sf_json_add_string(fix, "file", path);
    if (number)
        sf_json_add_int(fix, "line", number);
    else
        json_object_object_add(fix, "line", NULL);
    sf_json_add_string(fix, "text", text);
}

void sf_doctor_fix(struct sf_doctor *doctor, const char *path, int number, const char *format, ...)
{
    struct sf_text text = {0};
    va_list args;

    va_start(args, format);
    append_line(&text, format, args);
    va_end(args);
    add_fix(doctor, path, number, sf_text_get(&text));
    sf_text_free(&text);
}

void sf_doctor_set(struct sf_doctor *doctor, enum sf_slurm_key key, const char *format, ...)
{
    const struct sf_slurm_value *old = &doctor->file.values[key];
    const char *path = old->path ? old->path : doctor->file.path;
    struct sf_text text = {0};
    va_list args;

    sf_text_printf(&text, "%s=", sf_slurm_key_name(key));
    va_start(args, format);
    append_line(&text, format, args);
    va_end(args);
    add_fix(doctor, path, old->line, sf_text_get(&text));
    sf_text_free(&text);
}

static bool holds(struct json_object *list, struct json_object *item)
{
    for (size_t i = 0; i < json_object_array_length(list); i++)
        if (json_object_equal(json_object_array_get_idx(list, i), item))
            return true;
    return false;
}

/* Several findings may have one fix, which is then printed once. */
static void gather_fixes(struct json_object *by_file, struct json_object *fixes)
{
    for (size_t i = 0; i < json_object_array_length(fixes); i++) {
        struct json_object *fix = json_object_array_get_idx(fixes, i);
        const char *path = sf_json_string(fix, "file", "");
        struct json_object *list = json_object_object_get(by_file, path);

        if (!list)
            list = sf_json_add_array(by_file, path);
        if (!holds(list, fix))
            json_object_array_add(list, json_object_get(fix));
    }
}

/* The remarks are comments in those files, so the lines can be pasted whole. */
static void print_fixes(struct json_object *by_file)
{
    struct json_object_iterator end = json_object_iter_end(by_file);

    for (struct json_object_iterator at = json_object_iter_begin(by_file);
         !json_object_iter_equal(&at, &end); json_object_iter_next(&at)) {
        struct json_object *list = json_object_iter_peek_value(&at);

        printf("\nIn %s:\n", json_object_iter_peek_name(&at));
        for (size_t i = 0; i < json_object_array_length(list); i++) {
            struct json_object *fix = json_object_array_get_idx(list, i);

            printf("    %s", sf_json_string(fix, "text", ""));
            if (sf_json_int(fix, "line", 0))
                printf("    # in place of line %d", sf_json_int(fix, "line", 0));
            printf("\n");
        }
    }
}

void sf_doctor_print(const struct sf_doctor *doctor)
{
    struct json_object *by_file = json_object_new_object();
    size_t count = json_object_array_length(doctor->findings);

    fputs(sf_text_get(&doctor->lines), stdout);
    for (size_t i = 0; i < count; i++) {
        struct json_object *finding = json_object_array_get_idx(doctor->findings, i);

        gather_fixes(by_file, json_object_object_get(finding, "fix"));
    }
    print_fixes(by_file);
    if (!doctor->errors) {
        if (count)
            putchar('\n');
        printf("Slurm %s is set up for slurm-fabric.\n", sf_release_name(doctor->release).text);
    } else if (json_object_object_length(by_file)) {
        printf("\nThen restart slurmctld and every slurmd. Running jobs carry on.\n");
    }
    json_object_put(by_file);
}

int sf_doctor_list_nodes(const struct sf_doctor *doctor, sf_doctor_test *test, const void *context,
                         struct sf_text *text)
{
    const char **names = calloc(doctor->nodes->record_count + 1, sizeof(*names));
    int count = 0;

    if (!names)
        return 0;
    for (uint32_t i = 0; i < doctor->nodes->record_count; i++) {
        const char *name = doctor->nodes->node_array[i].name;

        if (name && sf_hostlist_name_ok(name) && test(doctor, (int)i, context))
            names[count++] = name;
    }
    if (count)
        sf_hostlist_format(text, names, count);
    free(names);
    return count;
}

int sf_doctor_node(const struct sf_doctor *doctor, const char *name)
{
    return sf_intern_find(doctor->names, name, strlen(name));
}

bool sf_doctor_summary(const struct sf_doctor *doctor, int node, struct sf_summary *summary)
{
    size_t length;
    const char *text =
        sf_extra_find(doctor->nodes->node_array[node].extra, SF_EXTRA_SUMMARY, &length);

    return text && sf_summary_parse(summary, text, length, NULL) == 0;
}
