/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/format/loaded.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin/core/util/file.h"
#include "plugin/core/util/json.h"
#include "plugin/core/util/text.h"

#define FORMAT 1
#define LIMIT ((size_t)64 << 10)

static const char *const origins[] = {
    [SF_CONF_FROM_NOWHERE] = "none",
    [SF_CONF_FROM_DEFAULTS] = "defaults",
    [SF_CONF_FROM_FILE] = "file",
    [SF_CONF_FROM_SAVED] = "saved",
};

const char *sf_conf_origin_key(enum sf_conf_origin origin)
{
    return origins[origin];
}

static void locate(char path[PATH_MAX], const char *directory, int controller)
{
    snprintf(path, PATH_MAX, "%s/fabric.loaded.%d", directory, controller);
}

int sf_loaded_write(const struct sf_loaded *loaded, const char *directory, int controller,
                    struct sf_error *error)
{
    struct json_object *json = sf_json_create(FORMAT);
    char path[PATH_MAX];
    char digest[24];

    if (!json)
        return sf_fail_memory(error);
    snprintf(digest, sizeof(digest), "%016" PRIx64, loaded->digest);
    sf_json_add_string(json, "path", loaded->path);
    sf_json_add_string(json, "origin", origins[loaded->origin]);
    sf_json_add_string(json, "digest", digest);
    sf_json_add_string(json, "problem", loaded->problem.text);
    sf_json_add_string(json, "save_error", loaded->save_error.text);
    sf_json_add_bool(json, "has_map", loaded->has_map);
    locate(path, directory, controller);

    const char *text = json_object_to_json_string(json);
    int rc = text ? sf_file_replace(path, text, strlen(text), 0644, error) : sf_fail_memory(error);

    json_object_put(json);
    return rc;
}

int sf_loaded_read(struct sf_loaded *loaded, const char *directory, int controller,
                   struct sf_error *error)
{
    char path[PATH_MAX];
    size_t length;

    locate(path, directory, controller);

    char *text = sf_file_read_regular(path, LIMIT, &length, error);

    if (!text)
        return -1;

    struct json_object *json = sf_json_parse(text, length, path, "record", FORMAT, error);

    free(text);
    if (!json)
        return -1;
    *loaded = (struct sf_loaded){.has_map = sf_json_bool(json, "has_map")};
    SF_COPY(loaded->path, sf_json_string(json, "path", ""));
    for (size_t i = 0; i < SF_COUNT(origins); i++)
        if (strcmp(origins[i], sf_json_string(json, "origin", "")) == 0)
            loaded->origin = (enum sf_conf_origin)i;
    loaded->digest = strtoull(sf_json_string(json, "digest", ""), NULL, 16);
    sf_error_set(&loaded->problem, "%s", sf_json_string(json, "problem", ""));
    sf_error_set(&loaded->save_error, "%s", sf_json_string(json, "save_error", ""));
    json_object_put(json);
    return 0;
}
