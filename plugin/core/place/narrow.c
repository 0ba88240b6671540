/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * From the outermost level inwards: take the largest groups whole while the job is larger than
 * they are, and keep for the rest the smallest group that holds it.
 */
#include "plugin/core/place/narrow.h"

#include <stdlib.h>
#include <sys/param.h>

#define DROPPED (-1) /* as a member's capacity */

/* The members of one pod, unit or domain. */
struct run {
    int start;
    int end;
    int usable;  /* optional members, in whole segments */
    bool in_use; /* it has a required member */
};

static int segment_of(const struct sf_field *field)
{
    return MAX(field->problem->request.segment, 1);
}

static uint64_t penalty_of(const struct sf_field *field, int member)
{
    return sf_offer_penalty(&field->problem->offers[field->members[member].node]);
}

/* How many levels a segment's nodes have in common with the member. */
static int segment_depth(const struct sf_field *field, int member)
{
    for (int i = 0; i < field->depth && field->members[member].domain >= 0; i++)
        if (field->levels[i] == SF_LEVEL_DOMAIN)
            return i + 1;
    return field->depth;
}

/* Counts the optional members of a run, up to this penalty, that make whole segments. */
static int usable_members(struct sf_field *field, struct run run, uint64_t penalty, bool take)
{
    int segment = segment_of(field);
    int total = 0;

    for (int start = run.start, end; start < run.end; start = end) {
        int optional = 0, required = 0;

        end = segment > 1 ? sf_field_run_end(field, start, segment_depth(field, start)) : run.end;
        end = MIN(end, run.end);
        for (int i = start; i < end; i++) {
            required += field->members[i].required;
            optional += !field->members[i].required && penalty_of(field, i) <= penalty;
        }
        /* The knapsack completes the segments that are begun. */
        optional = required % segment ? 0 : optional / segment * segment;
        total += optional;
        for (int i = start; take && optional; i++) {
            if (field->members[i].required || penalty_of(field, i) > penalty)
                continue;
            field->members[i].required = true;
            field->optional--;
            optional--;
        }
    }
    return total;
}

static void remove_dropped(struct sf_field *field)
{
    int kept = 0;

    for (int i = 0; i < field->count; i++)
        if (field->members[i].capacity != DROPPED)
            field->members[kept++] = field->members[i];
    field->count = kept;
}

/* The lowest penalty of a member that is at least `from`; UINT64_MAX if there is none. */
static uint64_t next_penalty(const struct sf_field *field, uint64_t from)
{
    uint64_t lowest = UINT64_MAX;

    for (int i = 0; i < field->count; i++)
        if (penalty_of(field, i) >= from)
            lowest = MIN(lowest, penalty_of(field, i));
    return lowest;
}

/* Readiness counts before tightness, so nodes are taken in order of penalty. */
static void narrow_by_penalty(struct sf_field *field)
{
    const struct run all = {0, field->count};
    uint64_t penalty = next_penalty(field, 0);

    while (penalty != UINT64_MAX && usable_members(field, all, penalty, false) < field->optional) {
        usable_members(field, all, penalty, true);
        penalty = next_penalty(field, penalty + 1);
    }
    for (int i = 0; i < field->count; i++)
        if (!field->members[i].required && penalty_of(field, i) > penalty)
            field->members[i].capacity = DROPPED;
    remove_dropped(field);
}

static int in_use_then_largest(const void *left, const void *right)
{
    const struct run *a = left, *b = right;

    if (a->in_use != b->in_use)
        return b->in_use - a->in_use;
    if (a->usable != b->usable)
        return b->usable - a->usable;
    return a->start - b->start;
}

static int list_runs(struct sf_field *field, int depth, struct run *runs)
{
    int count = 0;

    for (int start = 0; start < field->count; start = runs[count++].end) {
        struct run *run = &runs[count];

        *run = (struct run){start, sf_field_run_end(field, start, depth)};
        run->usable = usable_members(field, *run, UINT64_MAX, false);
        for (int i = run->start; i < run->end; i++)
            run->in_use |= field->members[i].required;
    }
    qsort(runs, (size_t)count, sizeof(*runs), in_use_then_largest);
    return count;
}

/* `reserve` optional nodes are left to the knapsack. */
static void narrow_level(struct sf_field *field, int depth, int reserve, struct run *runs)
{
    int count = list_runs(field, depth, runs);
    const struct run *best = NULL;
    int next = 0;

    for (; next < count && runs[next].usable <= field->optional - reserve; next++)
        usable_members(field, runs[next], UINT64_MAX, true);
    for (int i = next; i < count; i++)
        if (runs[i].usable >= field->optional && (!best || runs[i].usable < best->usable))
            best = &runs[i];
    if (!best)
        return;
    for (int r = next; r < count; r++) {
        if (runs[r].in_use || &runs[r] == best)
            continue;
        for (int i = runs[r].start; i < runs[r].end; i++)
            field->members[i].capacity = DROPPED;
    }
    remove_dropped(field);
}

/* The most nodes that the segments of the required members can still lack. */
static int count_lacking(const struct sf_field *field)
{
    int segment = segment_of(field);
    int lacking = 0;

    for (int start = 0, end; segment > 1 && start < field->count; start = end) {
        int required = 0;

        end = sf_field_run_end(field, start, segment_depth(field, start));
        for (int i = start; i < end; i++)
            required += field->members[i].required;
        lacking += (segment - required % segment) % segment;
    }
    return lacking;
}

void sf_narrow(struct sf_field *field, int64_t steps)
{
    if (sf_field_steps(field) <= steps)
        return;

    struct run *runs = malloc((size_t)field->count * sizeof(*runs));
    int reserve = count_lacking(field);
    int deepest = field->depth;

    if (!runs)
        return;
    /* A group inside a segment's domain cannot be taken or dropped by itself. */
    for (int i = 0; segment_of(field) > 1 && i < field->depth; i++)
        if (field->levels[i] == SF_LEVEL_DOMAIN)
            deepest = i + 1;
    if (!reserve)
        narrow_by_penalty(field);
    for (int depth = 1; depth <= deepest && sf_field_steps(field) > steps; depth++)
        narrow_level(field, depth, reserve, runs);
    free(runs);
}
