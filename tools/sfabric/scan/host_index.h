/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which hosts a scan is about, and which of them owns a port. */
#ifndef SF_CMD_SCAN_HOST_INDEX_H
#define SF_CMD_SCAN_HOST_INDEX_H

#include "plugin/core/format/summary.h"
#include "tools/sfabric/scan/graph.h"

/* A host's statement that a GUID is one of its ports. */
struct sf_claim {
    uint64_t guid;
    const char *host;   /* NULL if two hosts claim it */
    const char *device; /* "" unless it was published */
    bool published;
    bool compute;
    bool up;
};

/* What a node's summary says of it as a whole. */
struct sf_profile {
    enum sf_layer layer; /* of its compute ports; unknown if it has none */
    int first_claim;
    int claim_count;
};

/* Starts as {0}: open, so that every host with a name belongs. */
struct sf_roster {
    bool closed;             /* only hosts given to sf_roster_admit belong */
    struct sf_claim *claims; /* in the order that each host lists its ports */
    int claim_count;

    struct sf_intern *strings;
    struct sf_guids claim_guids;
    struct sf_intern *alias_keys;
    const char **aliases;
    int alias_count;
    struct sf_intern *profile_keys;
    struct sf_profile *profiles;
    int profile_count;
};

void sf_roster_free(struct sf_roster *roster);

/* Closes the roster, and lets in the node `name`, which a fabric may know as `alias`. */
int sf_roster_admit(struct sf_roster *roster, const char *name, const char *alias,
                    struct sf_error *error);
/* `port` is NULL unless the claim comes from a summary. */
int sf_roster_claim(struct sf_roster *roster, uint64_t guid, const char *host,
                    const struct sf_summary_port *port, struct sf_error *error);
/* Takes in a node's summary, with a claim for each of its GUIDs. */
int sf_roster_publish(struct sf_roster *roster, const char *host, const struct sf_summary *summary,
                      struct sf_error *error);

/* Each is NULL if there is none. */
const struct sf_claim *sf_roster_find_claim(const struct sf_roster *roster, uint64_t guid);
const struct sf_profile *sf_roster_find_profile(const struct sf_roster *roster, const char *host);
/* The node that goes by `name`: in an open roster that is `name` itself. */
const char *sf_roster_resolve(const struct sf_roster *roster, const char *name);

enum sf_described {
    SF_DESCRIBED_HOST,
    SF_DESCRIBED_UNNAMED,     /* the adapter's factory text, or "localhost" */
    SF_DESCRIBED_AGGREGATION, /* SHARP's engine inside a switch */
};

/* Reads an adapter's description. For a host, fills `name` and points `device` at the rest. */
enum sf_described sf_roster_describe(const struct sf_roster *roster, const char *description,
                                     char name[SF_NAME_SIZE], const char **device);

#endif
