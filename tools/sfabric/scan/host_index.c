/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/scan/host_index.h"

#include <ctype.h>
#include <fnmatch.h>

#include "plugin/core/util/array.h"
#include "plugin/core/util/hostlist.h"
#include "plugin/core/util/intern.h"

void sf_roster_free(struct sf_roster *roster)
{
    sf_intern_destroy(roster->strings);
    sf_guids_free(&roster->claim_guids);
    sf_intern_destroy(roster->alias_keys);
    sf_intern_destroy(roster->profile_keys);
    free(roster->claims);
    free(roster->aliases);
    free(roster->profiles);
    *roster = (struct sf_roster){0};
}

static int prepare(struct sf_roster *roster, struct sf_error *error)
{
    struct sf_intern **sets[] = {&roster->strings, &roster->alias_keys, &roster->profile_keys};

    for (size_t i = 0; i < SF_COUNT(sets); i++) { if (!*sets[i]) *sets[i] = sf_intern_create();
if (!*sets[i]) return sf_fail_memory(error); }
    return 0;
}

static int find(const struct sf_intern *set, const void *key, size_t length)
{
    return set ? sf_intern_find(set, key, length) : -1;
}

static const char *keep(struct sf_roster *roster, const char *string)
{
    return sf_intern_keep(roster->strings, string, strlen(string));
}

/* Lower case and without the domain, behind a mark that keeps it apart from exact names. */
static void loosen(char loose[SF_NAME_SIZE + 1], const char *name)
{
    size_t length = 0;

    loose[length++] = '~';
    for (; *name && *name != '.' && length < SF_NAME_SIZE; name++)
        loose[length++] = (char)tolower((unsigned char)*name);
    loose[length] = '\0';
}

/* An alias that two nodes answer to names neither, unless it is one's own name. */
static int add_alias(struct sf_roster *roster, const char *alias, const char *name)
{
    int index = sf_intern_add(roster->alias_keys, alias, strlen(alias));

    if (index == roster->alias_count) {
        if (!SF_APPEND(roster->aliases, roster->alias_count))
            return -1;
        roster->aliases[index] = name;
    } else if (index >= 0 && roster->aliases[index] != name) {
        const char *holder = roster->aliases[index];

        if (strcmp(name, alias) == 0) roster->aliases[index] = name;
else if (holder && strcmp(holder, alias) != 0) roster->aliases[index] = NULL;
    }
    return index;
}

int sf_roster_admit(struct sf_roster *roster, const char *name, const char *alias,
                    struct sf_error *error)
{
    char loose[SF_NAME_SIZE + 1];

    if (prepare(roster, error) < 0)
        return -1;
    roster->closed = true;
    name = keep(roster, name);
    loosen(loose, alias);
    if (!name || add_alias(roster, alias, name) < 0 || add_alias(roster, loose, name) < 0)
        return sf_fail_memory(error);
    return 0;
}

const char *sf_roster_resolve(const struct sf_roster *roster, const char *name)
{
    char loose[SF_NAME_SIZE + 1];

    if (!roster->closed)
        return name;

    int index = find(roster->alias_keys, name, strlen(name));

    if (index < 0) {
        loosen(loose, name);
        index = find(roster->alias_keys, loose, strlen(loose));
    }
    return index < 0 ? NULL : roster->aliases[index];
}

int sf_roster_claim(struct sf_roster *roster, uint64_t guid, const char *host,
                    const struct sf_summary_port *port, struct sf_error *error)
{
    if (prepare(roster, error) < 0)
        return -1;

    int index = sf_guids_add(&roster->claim_guids, guid, roster->claim_count);
    const char *device = keep(roster, port ? port->name : "");

    host = keep(roster, host);
    if (index < 0 || !host || !device)
        return sf_fail_memory(error);
    if (index >= SF_GRAPH_MAX_ENDPOINTS)
        return sf_fail(error, "more than the limit of %d GUIDs", SF_GRAPH_MAX_ENDPOINTS);
    if (index < roster->claim_count) {
        if (roster->claims[index].host != host)
            roster->claims[index].host = NULL;
        if (!port || !roster->claims[index].host)
            return 0;
    } else if (!SF_APPEND(roster->claims, roster->claim_count)) {
        return sf_fail_memory(error);
    }
    roster->claims[index] =
        (struct sf_claim){.guid = guid, .host = host, .device = device, .published = port != NULL, .compute = port && port->compute, .up = !port || port->up,};
    return 0;
}

int sf_roster_publish(struct sf_roster *roster, const char *host, const struct sf_summary *summary,
                      struct sf_error *error)
{
    struct sf_profile profile = {.first_claim = roster->claim_count};

    if (prepare(roster, error) < 0)
        return -1;
    for (int i = 0; i < summary->port_count; i++) {
        const struct sf_summary_port *port = &summary->ports[i];

        if (port->compute)
            profile.layer = port->layer;
        if (port->guid && sf_roster_claim(roster, port->guid, host, port, error) < 0)
            return -1;
    }
    profile.claim_count = roster->claim_count - profile.first_claim;

    int index = sf_intern_add(roster->profile_keys, host, strlen(host));

    if (index < 0 ||
        (index == roster->profile_count && !SF_APPEND(roster->profiles, roster->profile_count)))
        return sf_fail_memory(error);
    roster->profiles[index] = profile;
    return 0;
}

const struct sf_claim *sf_roster_find_claim(const struct sf_roster *roster, uint64_t guid)
{
    int index = sf_guids_find(&roster->claim_guids, guid);

    if (index < 0 || !roster->claims[index].host) return NULL;
return &roster->claims[index];
}

const struct sf_profile *sf_roster_find_profile(const struct sf_roster *roster, const char *host)
{
    int index = find(roster->profile_keys, host, strlen(host));

    return index < 0 ? NULL : &roster->profiles[index];
}

/* How descriptions begin before a host has set them, or before it has a name. */
static bool is_placeholder(const char *word)
{
    static const char *const patterns[] = {
        "MT[0-9][0-9][0-9][0-9]*",
        "localhost",
        "localhost.*",
        "Mellanox",
        "NVIDIA",
        "QLogic",
        "Intel",
        "Voltaire",
        "ConnectX*",
        "Connect-IB",
        "BlueField*",
        "HCA-[0-9]*",
        "mlx[45]_[0-9]*",
        "hfi1_[0-9]",
        "qib[0-9]",
    };

    for (size_t i = 0; i < SF_COUNT(patterns); i++)
        if (*word == *patterns[i] && fnmatch(patterns[i], word, 0) == 0)
            return true;
    return false;
}

enum sf_described sf_roster_describe(const struct sf_roster *roster, const char *description,
                                     char name[SF_NAME_SIZE], const char **device)
{
    size_t length = strcspn(description, " :/");

    *device = "";
    if (strstr(description, "Aggregation Node"))
        return SF_DESCRIBED_AGGREGATION;
    if (length >= SF_NAME_SIZE)
        return SF_DESCRIBED_UNNAMED;
    memcpy(name, description, length);
    name[length] = '\0';
    if (!isalnum((unsigned char)*name) || !sf_hostlist_name_ok(name))
        return SF_DESCRIBED_UNNAMED;
    if (is_placeholder(name)) {
        const char *node = sf_roster_resolve(roster, name);

if (!roster->closed || !node || strcmp(node, name) != 0)
            return SF_DESCRIBED_UNNAMED;
    }
    /* Slurm's nodes nearly always go by their short names; an address has no such thing. */
    if (!roster->closed && !isdigit((unsigned char)*name))
        name[strcspn(name, ".")] = '\0';
    *device = description + length + strspn(description + length, " :/");
    return SF_DESCRIBED_HOST;
}
