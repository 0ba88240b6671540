/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Deciding by what most nodes or ports report. */
#ifndef SF_UTIL_MAJORITY_H
#define SF_UTIL_MAJORITY_H

#include "plugin/core/util/base.h"

/*
 * Boyer and Moore's vote, for one question with answers of any type, in no memory. The caller keeps
 * a candidate and a `lead` that starts at 0, and for each voter says whether it agrees with the
 * candidate. On true, that voter's answer becomes the candidate. An answer with more than half of
 * the votes wins; without one, the winner depends on the order of the voters.
 */
static inline bool sf_majority_vote(int *lead, bool agrees)
{
    if (*lead == 0) {
        *lead = 1;
        return true;
    }
    *lead += agrees ? 1 : -1;
    return false;
}

/*
 * Exact counts, for many questions at once. Starts as {0}. If memory runs out, `failed` is set and
 * votes are lost; check once at the end.
 */
struct sf_votes {
    struct sf_votes_slot *slots;
    size_t size;
    size_t used;
    bool failed;
};

struct sf_votes_result {
    int answer; /* with most votes, and the highest of those; -1 if there were none */
    int votes;  /* for that answer */
    int total;
};

/* A question is any number but 0. This makes one of a topic (1 to 255) and indexes below 2^28. */
static inline uint64_t sf_votes_question(int topic, int about, int and_about)
{
    return (uint64_t)topic << 56 | (uint64_t)about << 28 | (uint64_t)and_about;
}

/* `answer` is not negative. */
void sf_votes_add(struct sf_votes *votes, uint64_t question, int answer);
int sf_votes_count(const struct sf_votes *votes, uint64_t question, int answer);
struct sf_votes_result sf_votes_winner(const struct sf_votes *votes, uint64_t question);
/* Leaves `votes` as {0}. */
void sf_votes_free(struct sf_votes *votes);

#endif
