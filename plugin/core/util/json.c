/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/json.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "plugin/core/util/saved_text.h"

static int line_at(const char *text, size_t offset)
{
    int line = 1;

    for (size_t i = 0; i < offset; i++)
        if (text[i] == '\n')
            line++;
    return line;
}

/* Why the text is no JSON object, or NULL if it is one. The tokener has read `end` bytes of it. */
static const char *find_problem(struct json_object *json, enum json_tokener_error status,
                                size_t end, size_t length)
{
    if (status == json_tokener_continue)
        return length ? "it is cut short" : "it is empty";
    if (status != json_tokener_success)
        return json_tokener_error_desc(status);
    if (end < length)
        return "there is more text after it";
    if (!json_object_is_type(json, json_type_object))
        return "it is not a JSON object";
    return NULL;
}

static struct json_object *parse(const char *text, size_t length, const char *path,
                                 const char *what, struct sf_error *error)
{
    struct json_tokener *tokener = NULL;

    if (length < INT_MAX)
        tokener = json_tokener_new();
    if (!tokener) {
        sf_error_set(error, "%s: out of memory", path);
        return NULL;
    }

    struct json_object *json = json_tokener_parse_ex(tokener, text, (int)length);
    enum json_tokener_error status = json_tokener_get_error(tokener);
    size_t end = MIN((size_t)tokener->char_offset, length);

    json_tokener_free(tokener);
    if (json)
        while (end < length && text[end] && strchr(" \t\r\n", text[end]))
            end++;

    const char *problem = find_problem(json, status, end, length);

    if (!problem)
        return json;
    sf_error_set(error, "%s:%d: not a valid %s: %s", path, line_at(text, end), what, problem);
    json_object_put(json);
    return NULL;
}

struct json_object *sf_json_parse(const char *text, size_t length, const char *path,
                                  const char *what, int newest, struct sf_error *error)
{
    size_t mark = sf_saved_text_bom_length(text, length);
    struct json_object *json = parse(text + mark, length - mark, path, what, error);
    int format = sf_json_int(json, "format", 0);

    if (!json || (format >= 1 && format <= newest))
        return json;
    if (format > newest)
        sf_error_set(error, "%s: %s format %d is newer than this release reads (%d); upgrade %s",
                     path, what, format, newest, PACKAGE_NAME);
    else
        sf_error_set(error, "%s:1: not a valid %s: it has no \"format\"", path, what);
    json_object_put(json);
    return NULL;
}

struct json_object *sf_json_create(int format)
{
    struct json_object *object = json_object_new_object();

    sf_json_add_int(object, "format", format);
    return object;
}

/* json-c asserts on a NULL parent, which is what an earlier failed allocation leaves. */
static struct json_object *add(struct json_object *object, const char *key,
                               struct json_object *value)
{
    if (object && json_object_object_add(object, key, value) == 0)
        return value;
    json_object_put(value);
    return NULL;
}

void sf_json_add_string(struct json_object *object, const char *key, const char *value)
{
    add(object, key, value ? json_object_new_string(value) : NULL);
}

void sf_json_add_int(struct json_object *object, const char *key, int64_t value)
{
    add(object, key, json_object_new_int64(value));
}

void sf_json_add_bool(struct json_object *object, const char *key, bool value)
{
    add(object, key, json_object_new_boolean(value));
}

struct json_object *sf_json_add_array(struct json_object *object, const char *key)
{
    return add(object, key, json_object_new_array());
}

struct json_object *sf_json_add_object(struct json_object *object, const char *key)
{
    return add(object, key, json_object_new_object());
}

struct json_object *sf_json_append_object(struct json_object *array)
{
    struct json_object *object = json_object_new_object();

    if (array && object && json_object_array_add(array, object) == 0)
        return object;
    json_object_put(object);
    return NULL;
}

struct json_object *sf_json_member(struct json_object *object, const char *key, json_type type)
{
    struct json_object *member = NULL;

    json_object_object_get_ex(object, key, &member);
    return json_object_is_type(member, type) ? member : NULL;
}

const char *sf_json_string(struct json_object *object, const char *key, const char *fallback)
{
    struct json_object *member = sf_json_member(object, key, json_type_string);

    return member ? json_object_get_string(member) : fallback;
}

int sf_json_int(struct json_object *object, const char *key, int fallback)
{
    struct json_object *member = sf_json_member(object, key, json_type_int);

    return member ? json_object_get_int(member) : fallback;
}

bool sf_json_bool(struct json_object *object, const char *key)
{
    return json_object_get_boolean(sf_json_member(object, key, json_type_boolean));
}
