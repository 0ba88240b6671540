/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/check/finding.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KIND(name, id, severity, breaks, scope) \
    {id, SF_SEVERITY_##severity, SF_BREAKS_##breaks, SF_SCOPE_##scope},

const struct sf_finding_kind sf_finding_kinds[SF_FINDING_KINDS] = {SF_FINDING_TABLE(KIND)};

static const char *const severity_keys[] = {"note", "warning", "error"};

const char *sf_severity_key(enum sf_severity severity)
{
    return severity_keys[severity];
}

struct sf_finding sf_finding_make(enum sf_finding_id id, const char *format, ...)
{
    const struct sf_finding_kind *kind = &sf_finding_kinds[id];
    struct sf_finding finding = {
        .kind = kind,
        .severity = kind->severity,
        .stops = kind->breaks == SF_BREAKS_ALL,
        .own = kind->scope != SF_SCOPE_JOB,
    };
    va_list args;

    va_start(args, format);
    vsnprintf(finding.message, sizeof(finding.message), format, args);
    va_end(args);
    sf_text_sanitize(finding.message, false);
    return finding;
}

void sf_finding_format(const struct sf_finding *finding, struct sf_text *text)
{
    sf_text_printf(text, "%s: %s [%s]", sf_severity_key(finding->severity), finding->message,
                   finding->kind->id);
}

void sf_findings_add(struct sf_findings *findings, struct sf_finding finding)
{
    struct sf_finding *items = NULL;

    findings->stops |= finding.stops;
    findings->errors |= finding.severity == SF_SEVERITY_ERROR;
    for (int i = 0; i < findings->count; i++)
        if (strcmp(findings->items[i].message, finding.message) == 0)
            return;
    if (findings->count < SF_MAX_FINDINGS)
        items = realloc(findings->items, (findings->count + 1) * sizeof(*items));
    if (!items) {
        findings->dropped++;
        return;
    }
    findings->items = items;
    items[findings->count++] = finding;
}

void sf_findings_free(struct sf_findings *findings)
{
    free(findings->items);
    *findings = (struct sf_findings){0};
}

void sf_findings_to_json(const struct sf_findings *findings, struct json_object *json)
{
    struct json_object *array = sf_json_add_array(json, "findings");

    for (int i = 0; i < findings->count; i++) {
        const struct sf_finding *finding = &findings->items[i];
        struct json_object *object = sf_json_append_object(array);

        sf_json_add_string(object, "id", finding->kind->id);
        sf_json_add_string(object, "severity", sf_severity_key(finding->severity));
        sf_json_add_string(object, "message", finding->message);
        sf_json_add_bool(object, "stops", finding->stops);
    }
}

void sf_findings_from_json(struct sf_findings *findings, struct json_object *json)
{
    struct json_object *array = sf_json_member(json, "findings", json_type_array);

    for (size_t i = 0; array && i < json_object_array_length(array); i++) {
        struct json_object *object = json_object_array_get_idx(array, i);
        enum sf_finding_id id = 0;

        while (id < SF_FINDING_KINDS &&
               strcmp(sf_finding_kinds[id].id, sf_json_string(object, "id", "")) != 0)
            id++;
        if (id == SF_FINDING_KINDS)
            continue;

        struct sf_finding finding =
            sf_finding_make(id, "%s", sf_json_string(object, "message", ""));

        for (size_t level = 0; level < SF_COUNT(severity_keys); level++)
            if (strcmp(severity_keys[level], sf_json_string(object, "severity", "")) == 0)
                finding.severity = (enum sf_severity)level;
        finding.stops = sf_json_bool(object, "stops");
        sf_findings_add(findings, finding);
    }
}
