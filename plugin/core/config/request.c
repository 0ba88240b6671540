/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/config/request.h"

#include <ctype.h>
#include <string.h>

static const struct kind {
    const char *name;
    enum sf_network network;
    bool nvlink;
    bool automatic;
} kinds[] = {
    {"ib", SF_NETWORK_IB},
    {"roce", SF_NETWORK_ROCE},
    {"rdma", SF_NETWORK_RDMA},
    {"nvlink", SF_NETWORK_NONE, true},
    {"ib-nvlink", SF_NETWORK_IB, true},
    {"roce-nvlink", SF_NETWORK_ROCE, true},
    {"rdma-nvlink", SF_NETWORK_RDMA, true},
    {"auto", SF_NETWORK_NONE, false, true},
    {"none"},
};

enum type {
    FLAG,
    NUMBER,
    TIME,
    SIZE,
    WITHIN,
    ENV
};

/* Which part of the kind an option refines. */
enum part {
    EITHER,
    NETWORK,
    NVLINK
};

#define AT(member) offsetof(struct sf_request, member)

static const struct option {
    const char *usage;
    enum type type;
    enum part part;
    size_t offset;
    int max;
    const char *expected;
} options[] = {
    {"within=unit|pod", WITHIN, NETWORK, AT(within), 0, "unit or pod"},
    {"wait=TIME", TIME, EITHER, AT(wait_seconds), 0, "a time such as 30 (minutes), 90s or 1:00:00"},
    {"segment=N", NUMBER, EITHER, AT(segment), SF_MAX_NODES, "a number of nodes, 1 to 65536"},
    {"rails=N", NUMBER, NETWORK, AT(rails), SF_MAX_PORTS, "a number of ports, 1 to 64"},
    {"rate=GBPS", NUMBER, NETWORK, AT(gbps), UINT16_MAX, "a whole number of Gb/s, such as 400"},
    {"gdr", FLAG, NETWORK, AT(gdr), 0, "no value"},
    {"full", FLAG, NVLINK, AT(full), 0, "no value"},
    {"gen=N", NUMBER, NVLINK, AT(gen), 99, "an NVLink generation, such as 4"},
    {"pool=SIZE", SIZE, NVLINK, AT(pool_mib), 0, "a size with its unit, such as 160G"},
    {"reshape", FLAG, NVLINK, AT(reshape), 0, "no value"},
    {"env=off", ENV, EITHER, AT(env_off), 0, "off or on"},
};

static const char *const within_words[] = {[SF_WITHIN_POD] = "pod", [SF_WITHIN_UNIT] = "unit"};

const char *sf_request_kind(size_t index)
{
    return index < SF_COUNT(kinds) ? kinds[index].name : NULL;
}

const char *sf_request_option(size_t index)
{
    return index < SF_COUNT(options) ? options[index].usage : NULL;
}

static int name_length(const struct option *option)
{
    return (int)strcspn(option->usage, "=");
}

static bool is_switch(const struct option *option)
{
    return option->type == FLAG || option->type == ENV;
}

static int get(const struct sf_request *request, const struct option *option)
{
    const void *member = (const char *)request + option->offset;

    return is_switch(option) ? *(const bool *)member : *(const int *)member;
}

static void set(struct sf_request *request, const struct option *option, int value)
{
    void *member = (char *)request + option->offset;

    if (is_switch(option))
        *(bool *)member = value;
    else
        *(int *)member = value;
}

static bool read_value(const struct option *option, const char *text, int *value)
{
    *value = 1;
    if (option->type == FLAG || !text)
        return option->type == FLAG && !text;
    switch (option->type) {
    case TIME:
        return sf_text_to_seconds(text, value);
    case SIZE:
        return sf_text_to_mib(text, value) && *value;
    case WITHIN:
        *value = strcmp(text, "pod") == 0 ? SF_WITHIN_POD : SF_WITHIN_UNIT;
        return strcmp(text, within_words[*value]) == 0;
    case ENV:
        *value = strcmp(text, "off") == 0;
        return *value || strcmp(text, "on") == 0;
    default:
        return sf_text_to_int(text, 1, option->max, value);
    }
}

static int parse_option(struct sf_request *request, char *word, unsigned *seen,
                        struct sf_error *error)
{
    const char *name = strsep(&word, "=");

    for (size_t i = 0; i < SF_COUNT(options); i++) {
        const struct option *option = &options[i];
        int value;

        if ((int)strlen(name) != name_length(option) ||
            strncmp(name, option->usage, strlen(name)) != 0)
            continue;
        if (*seen & 1U << i)
            return sf_fail(error, "the option %s is given twice", name);
        *seen |= 1U << i;
        if (!read_value(option, word, &value))
            return sf_fail(error, "%s takes %s, not \"%.40s\"", name, option->expected,
                           word ? word : "");
        if (sf_request_is_none(request))
            return sf_fail(error, "none takes no options");
        if (option->part == NETWORK && !request->network && !request->automatic)
            return sf_fail(error, "%s needs a kind with a network, such as rdma-nvlink", name);
        if (option->part == NVLINK && !request->nvlink && !request->automatic)
            return sf_fail(error, "%s needs a kind with NVLink, such as ib-nvlink", name);
        set(request, option, value);
        return 0;
    }
    return sf_fail(error, "unknown option \"%.40s\"", name);
}

static int parse(struct sf_request *request, const char *text, struct sf_error *error)
{
    char buffer[SF_REQUEST_MAX + 1];
    size_t length = 0;
    size_t row = 0;
    unsigned seen = 0;

    if (strnlen(text, sizeof(buffer)) == sizeof(buffer))
        return sf_fail(error, "the request is longer than %d characters", SF_REQUEST_MAX);
    for (; *text; text++)
        if (!isspace((unsigned char)*text))
            buffer[length++] = (char)tolower((unsigned char)*text);
    buffer[length] = '\0';
    if (!length)
        return sf_fail(error, "the request is empty");

    char *rest = buffer;
    const char *kind = strsep(&rest, ",");

    while (row < SF_COUNT(kinds) && strcmp(kind, kinds[row].name) != 0)
        row++;
    if (row == SF_COUNT(kinds))
        return sf_fail(error, "unknown kind \"%.40s\"", kind);
    request->network = kinds[row].network;
    request->nvlink = kinds[row].nvlink;
    request->automatic = kinds[row].automatic;
    for (char *word; (word = strsep(&rest, ","));)
        if (*word && parse_option(request, word, &seen, error) < 0)
            return -1;
    return 0;
}

int sf_request_parse(struct sf_request *request, const char *text, struct sf_error *error)
{
    struct sf_request parsed = {0};
    struct sf_text valid = {0};
    struct sf_error cause;

    if (parse(&parsed, text, &cause) == 0) {
        *request = parsed;
        return 0;
    }
    for (size_t i = 0; i < SF_COUNT(kinds); i++)
        sf_text_printf(&valid, "%s%s", i ? ", " : "valid kinds: ", kinds[i].name);
    for (size_t i = 0; i < SF_COUNT(options); i++)
        sf_text_printf(&valid, "%s%s", i ? ", " : "\noptions, after commas: ", options[i].usage);
    sf_error_set(error, "%s\n%s", cause.text, sf_text_get(&valid));
    sf_text_free(&valid);
    return -1;
}

static void format_value(const struct option *option, int value, struct sf_text *text)
{
    if (option->type == WITHIN)
        sf_text_printf(text, "=%s", within_words[value]);
    else if (option->type == ENV)
        sf_text_puts(text, "=off");
    else if (option->type == SIZE && value % 1024 == 0)
        sf_text_printf(text, "=%dG", value / 1024);
    else if (option->type != FLAG)
        sf_text_printf(text, "=%d%s", value,
                       option->type == SIZE   ? "M"
                       : option->type == TIME ? "s"
                                              : "");
}

void sf_request_format(const struct sf_request *request, struct sf_text *text)
{
    for (size_t i = 0; i < SF_COUNT(kinds); i++)
        if (kinds[i].network == request->network && kinds[i].nvlink == request->nvlink &&
            kinds[i].automatic == request->automatic)
            sf_text_puts(text, kinds[i].name);
    for (size_t i = 0; i < SF_COUNT(options) && !sf_request_is_none(request); i++) {
        if (!get(request, &options[i]))
            continue;
        sf_text_printf(text, ",%.*s", name_length(&options[i]), options[i].usage);
        format_value(&options[i], get(request, &options[i]), text);
    }
}

bool sf_request_is_none(const struct sf_request *request)
{
    return !request->automatic && !request->network && !request->nvlink;
}

bool sf_request_takes_layer(const struct sf_request *request, enum sf_layer layer)
{
    switch (request->network) {
    case SF_NETWORK_IB:
        return layer == SF_LAYER_IB;
    case SF_NETWORK_ROCE:
        return layer == SF_LAYER_ROCE;
    default:
        return request->network == SF_NETWORK_RDMA || request->automatic;
    }
}

static void drop_options(struct sf_request *request, enum part part)
{
    for (size_t i = 0; i < SF_COUNT(options); i++)
        if (options[i].part == part)
            set(request, &options[i], 0);
}

void sf_request_drop_network(struct sf_request *request)
{
    request->network = SF_NETWORK_NONE;
    drop_options(request, NETWORK);
}

void sf_request_drop_nvlink(struct sf_request *request)
{
    request->nvlink = false;
    drop_options(request, NVLINK);
}
