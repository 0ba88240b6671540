/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Counts answers to many questions at once. Real fabrics are never clean, so the scan decides by
 * what most ports or hosts say, and calls the others faults.
 */
#ifndef SF_CMD_SCAN_MAJORITY_H
#define SF_CMD_SCAN_MAJORITY_H

#include "plugin/core/util/base.h"

/* Starts as {0}. If memory runs out, `failed` is set and votes are lost; check once at the end. */
struct sf_ballot {
    struct sf_ballot_slot *slots;
    size_t size;
    size_t used;
    bool failed;
};

struct sf_result {
    int answer; /* with most votes, and the highest of those; -1 if there were none */
    int votes;
    int total;
};

/* A topic from 1 to 255, about one or two indexes below 2^28. */
static inline uint64_t sf_question(int topic, int about, int and_about)
{
    return (uint64_t)topic << 56 | (uint64_t)about << 28 | (uint64_t)and_about;
}

/* `answer` is not negative. */
void sf_ballot_cast(struct sf_ballot *ballot, uint64_t question, int answer);
int sf_ballot_votes(const struct sf_ballot *ballot, uint64_t question, int answer);
struct sf_result sf_ballot_result(const struct sf_ballot *ballot, uint64_t question);
void sf_ballot_free(struct sf_ballot *ballot);

#endif
