/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/doctor/doctor.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/format/extra.h"
#include "tools/sfabric/util/command.h"

static const struct {
    const char *id;
    enum sf_severity severity;
} kinds[] = {
#define ROW(name, id, severity) {id, SF_SEVERITY_##severity},
    SF_DOCTOR_TABLE(ROW)};

static SF_PRINTF(4, 0) void add_text(struct json_object *json, const char *key, const char *start,
                                     const char *format, va_list args)
{
    struct sf_text text = {0};
    char *rest = NULL;

    if (vasprintf(&rest, format, args) < 0)
        rest = NULL;
    sf_text_printf(&text, "%s%s", start, rest ? rest : "(out of memory)");
    for (char *at = text.data; at && (at = strchr(at, '\n'));)
        *at = ' ';
    if (text.data)
        sf_text_sanitize(text.data, false);
    sf_json_add_string(json, key, sf_text_get(&text));
    sf_text_free(&text);
    free(rest);
}

void sf_doctor_find(struct sf_doctor *doctor, enum sf_doctor_id id, const char *format, ...)
{
    struct json_object *finding = sf_json_append_object(doctor->findings);
    va_list args;

    doctor->errors |= kinds[id].severity == SF_SEVERITY_ERROR;
    sf_json_add_string(finding, "id", kinds[id].id);
    sf_json_add_string(finding, "severity", sf_severity_key(kinds[id].severity));
    va_start(args, format);
    add_text(finding, "message", "", format, args);
    va_end(args);
    sf_json_add_array(finding, "fix");
}

static struct json_object *add_fix(struct sf_doctor *doctor, const char *path, int number)
{
    struct json_object *finding =
        json_object_array_get_idx(doctor->findings, json_object_array_length(doctor->findings) - 1);
    struct json_object *fix = sf_json_append_object(json_object_object_get(finding, "fix"));

    sf_json_add_string(fix, "file", path);
    json_object_object_add(fix, "line", number ? json_object_new_int(number) : NULL);
    return fix;
}

void sf_doctor_fix(struct sf_doctor *doctor, const char *path, int number, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    add_text(add_fix(doctor, path, number), "text", "", format, args);
    va_end(args);
}

void sf_doctor_set(struct sf_doctor *doctor, enum sf_slurm_key key, const char *format, ...)
{
    const struct sf_slurm_value *old = &doctor->file.values[key];
    char start[SF_NAME_SIZE];
    va_list args;

    snprintf(start, sizeof(start), "%s=", sf_slurm_key_name(key));
    va_start(args, format);
    add_text(add_fix(doctor, old->path ? old->path : doctor->file.path, old->line), "text", start,
             format, args);
    va_end(args);
}

static bool holds(struct json_object *list, struct json_object *item)
{
    for (size_t i = 0; i < json_object_array_length(list); i++)
        if (json_object_equal(json_object_array_get_idx(list, i), item))
            return true;
    return false;
}

/* Several findings may have one cure, which is then printed once. */
static void gather_fixes(struct json_object *by_file, struct json_object *fixes)
{
    for (size_t i = 0; i < json_object_array_length(fixes); i++) {
        struct json_object *fix = json_object_array_get_idx(fixes, i);
        const char *path = sf_json_string(fix, "file", "");
        struct json_object *list = json_object_object_get(by_file, path);

        list = list ? list : sf_json_add_array(by_file, path);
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
    bool colour = sf_command_colour(stdout);

    for (size_t i = 0; i < json_object_array_length(doctor->findings); i++) {
        struct json_object *finding = json_object_array_get_idx(doctor->findings, i);
        const char *severity = sf_json_string(finding, "severity", "");
        int shade = *severity == 'e' ? 31 : *severity == 'w' ? 33 : 36;

        if (colour)
            printf("\033[1;%dm", shade);
        printf("%s:%s %s [%s]\n", severity, colour ? "\033[0m" : "",
               sf_json_string(finding, "message", ""), sf_json_string(finding, "id", ""));
        gather_fixes(by_file, json_object_object_get(finding, "fix"));
    }
    print_fixes(by_file);
    if (doctor->errors && json_object_object_length(by_file))
        printf("\nThen restart slurmctld and every slurmd. Running jobs carry on.\n");
    else if (!doctor->errors)
        printf("%sSlurm %s is set up for slurm-fabric.\n",
               json_object_array_length(doctor->findings) ? "\n" : "",
               sf_release_name(doctor->release).text);
    json_object_put(by_file);
}

int sf_doctor_list_nodes(const struct sf_doctor *doctor, sf_doctor_test *test, const void *context,
                         struct sf_text *text)
{
    const char **names = calloc(doctor->nodes->record_count + 1, sizeof(*names));
    int count = 0;

    for (uint32_t i = 0; names && i < doctor->nodes->record_count; i++) {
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
