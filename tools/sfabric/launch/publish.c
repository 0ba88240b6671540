/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/launch/publish.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "plugin/core/util/file.h"
#include "plugin/core/util/json.h"

int sf_publish_facts(const struct sf_facts *facts, struct sf_error *error)
{
    struct json_object *json = sf_facts_to_json(facts);
    const char *text = json_object_to_json_string_ext(json, JSON_C_TO_STRING_PLAIN);
    char *old = sf_file_read_regular(SF_FACTS_CACHE, strlen(text), NULL, NULL);
    int status = 0;

    /* Every user may read it, whatever root's umask is. */
    if (mkdir(SF_STATE_DIR, 0755) == 0)
        chmod(SF_STATE_DIR, 0755);
    if (!old || strcmp(old, text) != 0)
        status = sf_file_replace(SF_FACTS_CACHE, text, strlen(text), 0644, error);
    free(old);
    json_object_put(json);
    return status;
}
