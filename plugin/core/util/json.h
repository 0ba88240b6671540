/* SPDX-License-Identifier: GPL-2.0-or-later */
/* json-c with our habits: errors that name file and line, format versions, typed members. */
#ifndef SF_UTIL_JSON_H
#define SF_UTIL_JSON_H

#include <json-c/json.h>

#include "plugin/core/util/error.h"

/*
 * Parses one object with "format" from 1 to `newest`; the caller puts it. `what` is a noun for
 * messages, such as "map". NULL with a message that starts with `path`.
 */
struct json_object *sf_json_parse(const char *text, size_t length, const char *path,
                                  const char *what, int newest, struct sf_error *error);

/* A new object that holds "format". */
struct json_object *sf_json_create(int format);

/* Add a member. A NULL string adds null. */
void sf_json_add_string(struct json_object *object, const char *key, const char *value);
void sf_json_add_int(struct json_object *object, const char *key, int64_t value);
void sf_json_add_bool(struct json_object *object, const char *key, bool value);
/* Adds an empty array or object and returns it; `object` owns it. */
struct json_object *sf_json_add_array(struct json_object *object, const char *key);
struct json_object *sf_json_add_object(struct json_object *object, const char *key);
/* Appends an empty object to an array and returns it. */
struct json_object *sf_json_append_object(struct json_object *array);

/* Read a member; one that is absent or of another type gives the fallback, false or NULL. */
const char *sf_json_string(struct json_object *object, const char *key, const char *fallback);
int sf_json_int(struct json_object *object, const char *key, int fallback);
bool sf_json_bool(struct json_object *object, const char *key);
struct json_object *sf_json_member(struct json_object *object, const char *key, json_type type);

#endif
