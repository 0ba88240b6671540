/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Output that people saved or pasted: cleans it, and finds out by its content what it is. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "tools/sfabric/probe/sources.h"

#define ESCAPE "\x1b"

/* Windows PowerShell saves UTF-16. All that these forms need of it is ASCII. */
static size_t narrow(char *text, size_t length)
{
    bool marked = length >= 2 && (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2));
    size_t low = *text == '\xfe' || *text == '\0';
    size_t used = 0;

    if (!marked && !(length >= 4 && text[low] && !text[!low] && !text[2 + !low]))
        return length;
    for (size_t i = marked ? 2 : 0; i + 1 < length; i += 2)
        text[used++] = text[i + !low] || text[i + low] & 0x80 ? ' ' : text[i + low];
    return used;
}

/* The length of the terminal's escape code at `at`, or 0. Pasting often mangles its first byte. */
static size_t escape_length(const char *at)
{
    static const char *const spellings[] = {ESCAPE,  "^[",           "\\033",        "\\e",
                                            "\\x1b", "\xef\xbf\xbd", "\xe2\x90\x9b", ""};

    if (strncmp(at, ESCAPE "]", 2) == 0) /* a window's title */
        return 2 + strcspn(at + 2, "\a\n" ESCAPE);
    if (strncmp(at, ESCAPE "(", 2) == 0 && at[2])
        return 3;
    for (size_t i = 0; i < SF_COUNT(spellings); i++) {
        size_t length = strlen(spellings[i]);

        if (strncmp(at, spellings[i], length) != 0 || at[length] != '[')
            continue;

        size_t digits = strspn(at + length + 1, "0123456789;?");
        char last = at[length + 1 + digits];

        if (i == 0 ? isalpha((unsigned char)last) : last == 'm' && digits)
            return length + digits + 2;
    }
    return 0;
}

/* Leaves lines that end in '\n' alone, with plain spaces and quotes and no terminal codes. */
static void clean(char *text)
{
    static const char *const swaps[][2] = {
        {"\r\r\n", "\n"},      {"\r\n", "\n"},    {"\r", "\n"},          {"\xef\xbb\xbf", ""},
        {"\xe2\x80\x8b", ""},  {"\xc2\xa0", " "}, {"\xe2\x80\xaf", " "}, {"\xe2\x80\x98", "'"},
        {"\xe2\x80\x99", "'"}, {"\a", ""},        {"\x1a", ""},          {"\f", ""},
    };
    char *to = text;

    for (const char *from = text; *from;) {
        bool plain = *from >= ' ' && !strchr("[^\\", *from) && !(*from & 0x80);
        size_t skip = plain ? 0 : escape_length(from);

        for (size_t i = 0; i < SF_COUNT(swaps) && !plain && !skip; i++) {
            if (strncmp(from, swaps[i][0], strlen(swaps[i][0])) != 0)
                continue;
            skip = strlen(swaps[i][0]);
            if (*swaps[i][1])
                *to++ = *swaps[i][1];
        }
        if (!skip)
            *to++ = *from++;
        from += skip;
    }
    *to = '\0';
}

/* The object starts a line; a prompt may stand above it and below. */
static int read_json(struct sf_facts *facts, char *text, const char *path, struct sf_error *error)
{
    char *start = text;

    while (*(start += strspn(start, " \t\n")) && *start != '{')
        start += strcspn(start, "\n");
    if (!*start || start[1 + strspn(start + 1, " \t\n")] != '"')
        return 0;

    char *end = strrchr(start, '}');

    for (char *at = text; at < start; at++)
        *at = *at == '\n' ? '\n' : ' ';

    struct json_object *json = sf_json_parse(text, end ? (size_t)(end + 1 - text) : strlen(text),
                                             path, "node facts file", SF_FACTS_FORMAT, error);
    int status = json ? sf_facts_from_json(facts, json, error) : -1;

    if (json && status < 0)
        sf_error_set(error, "%s: %s", path, error->text);
    json_object_put(json);
    return status < 0 ? -1 : 1;
}

static int refuse(const char *text, const char *path, struct sf_error *error)
{
    static const char *const others[][2] = {
        {"hca_id:", "is the output of ibv_devinfo; save that of ibstat"},
        {"Infiniband device '", "is the output of ibstatus; save that of ibstat"},
        {"switchguid=", "is a fabric dump, which sfabric scan reads"},
        {"NCCL INFO", "is an NCCL log, which sfabric verify --log reads"},
        {"<system version=",
         "is NCCL's topology XML, not hwloc's; save the output of lstopo --of xml"},
        {"NVIDIA-SMI has failed", "shows only that nvidia-smi could not reach the driver"},
        {"Failed to initialize NVML", "shows only that nvidia-smi could not start NVML"},
        {"NVIDIA-SMI", "is nvidia-smi's status table; save the output of nvidia-smi topo -m"},
        {"ibpanic:", "shows only that ibstat failed"},
        {"command not found", "shows only that a command was not found"},
    };

    if (!text[strspn(text, " \t\n")])
        return sf_fail(error, "%s is empty", path);
    for (size_t i = 0; i < SF_COUNT(others); i++)
        if (strstr(text, others[i][0]))
            return sf_fail(error, "%s %s", path, others[i][1]);
    return sf_fail(error,
                   "%s is not the output of sfabric probe --json, nvidia-smi topo -m, ibstat or "
                   "lstopo --of xml",
                   path);
}

int sf_saved_read(struct sf_facts *facts, const char *text, size_t length, const char *path,
                  struct sf_error *error)
{
    /* A saved terminal may hold the output of several commands, so each reader has its turn. */
    static int (*const readers[])(struct sf_facts *, char *, const char *, struct sf_error *) = {
        read_json, sf_saved_read_xml, sf_saved_read_matrix, sf_saved_read_ibstat};
    struct sf_facts *part = malloc(sizeof(*part));
    char *cleaned = calloc(length + 1, 1);
    char *copy = malloc(length + 1);
    int status = part && cleaned && copy ? 0 : sf_fail_memory(error);
    bool known = false;

    if (status == 0) {
        memcpy(cleaned, text, length);
        length = narrow(cleaned, length);
        cleaned[length] = '\0';
        if (strlen(cleaned) < length)
            status = sf_fail(error, "%s is not text: it holds NUL bytes", path);
        clean(cleaned);
    }
    for (size_t i = 0; i < SF_COUNT(readers) && status >= 0 && !(i == 1 && known); i++) {
        memset(part, 0, sizeof(*part));
        memcpy(copy, cleaned, length + 1);
        status = readers[i](part, copy, path, error);
        known |= status > 0;
        if (status > 0 && sf_merge(facts, part, error) < 0)
            status = sf_fail(error, "%s: %s", path, error->text);
    }
    if (status >= 0 && !known)
        status = refuse(cleaned, path, error);
    free(part);
    free(cleaned);
    free(copy);
    return status < 0 ? -1 : 0;
}
