/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a job asks for: --fabric=KIND[,OPTION...]. */
#ifndef SF_CONFIG_REQUEST_H
#define SF_CONFIG_REQUEST_H

#include <string.h>

#include "plugin/core/util/error.h"
#include "plugin/core/util/text.h"

#define SF_REQUEST_MAX 256 /* bytes of text */

/* Where Slurm keeps the option's value in spank_job_env: the plugin's name, then the option's. */
#define SF_REQUEST_VARIABLE "_SLURM_SPANK_OPTION_fabric_fabric"

#define SF_MAX_OPTIONS 16

/* No network, any kind of RDMA, or one kind: SF_NETWORK_IB and so on, in the layers' order. */
enum sf_network {
    SF_NETWORK_NONE,
#define SF_NETWORK_ENUM(name, ...) SF_NETWORK_##name,
    SF_LAYER_TABLE(SF_NETWORK_ENUM)
#undef SF_NETWORK_ENUM
    SF_NETWORK_RDMA = SF_NETWORK_UNKNOWN,
};

enum sf_within {
    SF_WITHIN_ANY,
    SF_WITHIN_POD,
    SF_WITHIN_UNIT,
};

/* All zero is `none`. A number that was not asked for is 0. */
struct sf_request {
    bool automatic;
    enum sf_network network;
    bool nvlink;

    /* The options: see option.h. One that only its row needs has no member, and is in `others`. */
    enum sf_within within;
    int wait_seconds;
    int segment;
    int rails;
    int gbps;
    bool gdr;
    bool full;
    int gen;
    int pool_mib;
    bool reshape;
    bool env_off;
    int others[SF_MAX_OPTIONS];
};

/* Whether it has any option; quick enough to ask for each node. */
static inline bool sf_request_has_options(const struct sf_request *request)
{
    static const struct sf_request none;
    size_t start = offsetof(struct sf_request, within);

    /* Padding may differ too, which only costs the caller a closer look. */
    return memcmp((const char *)request + start, (const char *)&none + start,
                  sizeof(none) - start) != 0;
}

/* Reads untrusted text of any length. On -1 the message, of several lines, lists what is valid. */
int sf_request_parse(struct sf_request *request, const char *text, struct sf_error *error);

/* Appends the form that sf_request_parse reads back. */
void sf_request_format(const struct sf_request *request, struct sf_text *text);

bool sf_request_is_none(const struct sf_request *request);
/* The one kind of network that it asks for; SF_LAYER_UNKNOWN if any will do, or none. */
enum sf_layer sf_request_layer(const struct sf_request *request);
/* Whether ports of this link layer serve the request. */
bool sf_request_takes_layer(const struct sf_request *request, enum sf_layer layer);

/* Remove a part of the request with the options that belong to it. */
void sf_request_drop_network(struct sf_request *request);
void sf_request_drop_nvlink(struct sf_request *request);

/* The tables, for help texts: row `index`, or NULL past the end. Options read as "rails=N". */
const char *sf_request_kind(size_t index);
const char *sf_request_option(size_t index);

#endif
