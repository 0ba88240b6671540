/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The options of a request, as one table. A row says how the option is read and printed, what it
 * demands, and what to say where that is not met. Placement, the audit of an allocation and the
 * check of a step each work out a supply by their own means, and hold it against the same rows.
 */
#ifndef SF_CONFIG_OPTION_H
#define SF_CONFIG_OPTION_H

#include "plugin/core/config/request_types.h"
#include "plugin/core/util/error.h"
#include "plugin/core/util/text.h"

/* What one node, an allocation or a step has. */
struct sf_supply {
    int units; /* how many its nodes are spread over; 1 is as good as it gets */
    int pods;
    int segment; /* its nodes come in segments of this size; 0 if any size would do */

    int rails;
    int gbps;
    bool gdr;

    bool full;
    int gen;
    int gpu_mib;      /* of one GPU */
    int64_t pool_mib; /* of the GPUs that NVLink joins */
};

/* The part of a request's kind that an option refines. */
enum sf_part {
    SF_PART_EITHER,
    SF_PART_NETWORK,
    SF_PART_NVLINK,
};

/* Appends why the supply falls short, as the rest of a sentence. */
typedef void sf_option_reason(int wanted, const struct sf_supply *supply, struct sf_text *text);

struct sf_option {
    const char *usage; /* "rails=N" */
    const struct sf_value_type *type;
    int max;
    const char *expected; /* for a bad value */
    enum sf_part part;
    size_t member; /* its offset in the request; 0 if only this table needs the value */

    /* NULL for an option that demands nothing of hardware, which then needs none of the rest. */
    bool (*met)(int wanted, const struct sf_supply *supply);
    sf_option_reason *node_lacks; /* after a node's name; NULL if no single node can fail */
    const char *node_fault;      /* for a node that lacks it only for now; NULL if its fault says */
    const char *breach;          /* for the log, of an allocation */
    sf_option_reason *job_lacks; /* after "its job", for a step that asks for more */
};

/* Row `index`, or NULL past the end. */
const struct sf_option *sf_option_at(int index);
/* The index of the option with this name, or -1. */
int sf_option_find(const char *name);

/* The option's value in a request; 0 if it was not asked for. */
int sf_option_get(const struct sf_request *request, int index);
void sf_option_set(struct sf_request *request, int index, int value);

/* Reads what follows '=', which is NULL if there was none. False if it is not valid. */
bool sf_option_read(int index, const char *text, int *value);
/* Appends the option as sf_option_read takes it: "rails=7", or "gdr". */
void sf_option_print(int index, int value, struct sf_text *text);

/* The index of the first option of that part which the supply does not meet, or -1. */
int sf_option_first_unmet(const struct sf_request *request, enum sf_part part,
                          const struct sf_supply *supply);

/*
 * Makes weakening number `step` of the request, which asks less of one option. They come in the
 * order in which a user would give things up. False past the last.
 */
bool sf_option_weaken(struct sf_request *request, int step);

#endif
