/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The nodes among which one choice is made. Private to placement. */
#ifndef SF_PLACE_FIELD_H
#define SF_PLACE_FIELD_H

#include "plugin/core/place/shape.h"

/* A node that fits the job. */
struct sf_member {
    int node;
    int fabric;
    int pod;
    int unit;
    int domain; /* -1 for none, and for all nodes of a job that has no use for domains */
    int capacity;
    bool required;
};

enum sf_level {
    SF_LEVEL_POD,
    SF_LEVEL_UNIT,
    SF_LEVEL_DOMAIN,
    SF_LEVELS
};

/* The members to choose from, sorted by their groups on each level. */
struct sf_field {
    const struct sf_problem *problem;
    struct sf_member *members;
    int count;
    int optional;                    /* nodes wanted beyond the required ones */
    enum sf_level levels[SF_LEVELS]; /* outermost first */
    int depth;
};

static inline int sf_member_key(const struct sf_member *member, enum sf_level level)
{
    if (level == SF_LEVEL_POD)
        return member->pod;
    return level == SF_LEVEL_UNIT ? member->unit : member->domain;
}

/* The end of the members that agree with the one at `start` on the first `depth` levels. */
static inline int sf_field_run_end(const struct sf_field *field, int start, int depth)
{
    for (int end = start + 1; end < field->count; end++)
        for (int i = 0; i < depth; i++)
            if (sf_member_key(&field->members[end], field->levels[i]) !=
                sf_member_key(&field->members[start], field->levels[i]))
                return end;
    return field->count;
}

/* What an exact search of the field costs at most. */
static inline int64_t sf_field_steps(const struct sf_field *field)
{
    return (int64_t)field->count * field->optional;
}

#endif
