/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/format/verdict_env.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "plugin/core/util/base64.h"
#include "plugin/core/util/json.h"

#define PARTS_FORMAT 2
#define COMPRESSED_MAX ((size_t)SF_VERDICT_PARTS_MAX * SF_VERDICT_VALUE_MAX / 4 * 3)
#define NAME_SIZE (sizeof(SF_VERDICT_VARIABLE) + 12)

static void name_part(char name[NAME_SIZE], int number)
{
    snprintf(name, NAME_SIZE, SF_VERDICT_VARIABLE "_%d", number);
}

/* The text, compressed and in base64. NULL if that is too large, or memory ran out. */
static char *encode(const char *text, size_t length, struct sf_error *error)
{
    unsigned char *compressed = malloc(COMPRESSED_MAX);
    uLongf size = COMPRESSED_MAX;
    char *encoded = NULL;
    int status = Z_MEM_ERROR;

    /* The fastest level, since this runs under slurmctld's locks. */
    if (length > SF_VERDICT_SIZE_MAX)
        status = Z_BUF_ERROR;
    else if (compressed)
        status = compress2(compressed, &size, (const Bytef *)text, length, Z_BEST_SPEED);
    if (status == Z_OK)
        encoded = sf_base64_encode(compressed, size);
    free(compressed);
    if (status == Z_BUF_ERROR)
        sf_error_set(error,
                     "its verdict of %zu KiB is too large for the nodes' prologs; shorten SetEnv= "
                     "in fabric.conf",
                     length >> 10);
    else if (!encoded)
        sf_error_set(error, "out of memory");
    return encoded;
}

static int set_parts(const char *text, sf_verdict_setter *set, void *context,
                     struct sf_error *error)
{
    size_t length = strlen(text);
    char *encoded = encode(text, length, error);
    char name[NAME_SIZE];
    char head[64];
    int parts = 0;

    if (!encoded)
        return -1;
    for (char *part = encoded; *part;) {
        char *end = part + strnlen(part, SF_VERDICT_VALUE_MAX);
        char next = *end;

        *end = '\0';
        name_part(name, ++parts);
        set(context, name, part);
        *end = next;
        part = end;
    }
    free(encoded);
    snprintf(head, sizeof(head), "{\"format\":%d,\"parts\":%d,\"bytes\":%zu}", PARTS_FORMAT, parts,
             length);
    set(context, SF_VERDICT_VARIABLE, head);
    return 0;
}

static int set_whole(const struct sf_verdict *verdict, sf_verdict_setter *set, void *context,
                     struct sf_error *error)
{
    char *text = sf_verdict_format(verdict);
    int status = 0;

    if (!text)
        return sf_fail_memory(error);
    if (strlen(text) <= SF_VERDICT_VALUE_MAX)
        set(context, SF_VERDICT_VARIABLE, text);
    else
        status = set_parts(text, set, context, error);
    free(text);
    return status;
}

static int set_without_domains(const struct sf_verdict *verdict, sf_verdict_setter *set,
                               void *context, struct sf_error *error)
{
    static char none[] = "";
    struct sf_verdict smaller = *verdict;

    smaller.groups = calloc((size_t)verdict->group_count + 1, sizeof(*smaller.groups));
    if (!smaller.groups)
        return sf_fail_memory(error);
    for (int i = 0; i < verdict->group_count; i++) {
        smaller.groups[i] = verdict->groups[i];
        smaller.groups[i].domain = none;
    }

    int status = set_whole(&smaller, set, context, error);

    free(smaller.groups);
    return status;
}

int sf_verdict_to_env(const struct sf_verdict *verdict, sf_verdict_setter *set, void *context,
                      struct sf_error *error)
{
    if (set_whole(verdict, set, context, error) == 0)
        return 0;
    /* The ids are random, so they do not compress. A job with a network does not rely on them. */
    if (!verdict->request.network)
        return -1;
    return set_without_domains(verdict, set, context, error);
}

/* The inverse of encode. NULL unless the text has exactly `length` bytes. */
static char *decode(const char *encoded, size_t length)
{
    size_t size = 0;
    unsigned char *compressed = sf_base64_decode(encoded, &size);
    char *text = calloc(length + 1, 1);
    uLongf found = length;

    if (!compressed || !text || uncompress((Bytef *)text, &found, compressed, size) != Z_OK ||
        found != length) {
        free(text);
        text = NULL;
    }
    free(compressed);
    return text;
}

static char *join_parts(struct json_object *head, sf_verdict_getter *get, const void *context)
{
    int parts = sf_json_int(head, "parts", 0);
    int length = sf_json_int(head, "bytes", 0);
    struct sf_text encoded = {0};
    char name[NAME_SIZE];

    if (parts > SF_VERDICT_PARTS_MAX || length <= 0 || length > SF_VERDICT_SIZE_MAX)
        return NULL;
    for (int i = 1; i <= parts; i++) {
        name_part(name, i);

        const char *part = get(context, name);

        if (part)
            sf_text_puts(&encoded, part);
    }

    char *text = decode(sf_text_get(&encoded), (size_t)length);

    sf_text_free(&encoded);
    return text;
}

struct sf_verdict *sf_verdict_from_env(sf_verdict_getter *get, const void *context,
                                       struct sf_error *error)
{
    const char *value = get(context, SF_VERDICT_VARIABLE);
    struct sf_verdict *verdict = NULL;
    char *text = NULL;

    if (!value) {
        sf_error_set(error, "the controller sent no verdict");
        return NULL;
    }

    struct json_object *head =
        sf_json_parse(value, strlen(value), SF_VERDICT_VARIABLE, "verdict", PARTS_FORMAT, error);

    if (!head)
        return NULL;
    if (sf_json_int(head, "format", 0) != PARTS_FORMAT)
        verdict = sf_verdict_parse(value, error);
    else if ((text = join_parts(head, get, context)))
        verdict = sf_verdict_parse(text, error);
    else
        sf_error_set(error, "a part of the controller's verdict is missing or damaged");
    free(text);
    json_object_put(head);
    return verdict;
}
