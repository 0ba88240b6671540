/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/scan/majority.h"

#include <stdlib.h>

#define OUTCOME (-1) /* the answer under which a question's running result is kept */

struct sf_ballot_slot {
    uint64_t question; /* 0 in an empty slot */
    int answer;
    struct sf_result result;
};

static struct sf_ballot_slot *locate(const struct sf_ballot *ballot, uint64_t question, int answer)
{
    uint64_t hash = (question ^ question >> 29) * 0x9e3779b97f4a7c15 + (uint64_t)answer;
    size_t index = (hash ^ hash >> 32) * 0xd6e8feb86659fd93 >> 32;

    for (;; index++) {
        struct sf_ballot_slot *slot = &ballot->slots[index & (ballot->size - 1)];

        if (!slot->question || (slot->question == question && slot->answer == answer))
            return slot;
    }
}

static bool grow(struct sf_ballot *ballot)
{
    struct sf_ballot old = *ballot;

    ballot->size = old.size ? 2 * old.size : 256;
    ballot->slots = calloc(ballot->size, sizeof(*ballot->slots));
    if (!ballot->slots) {
        *ballot = old;
        ballot->failed = true;
        return false;
    }
    for (size_t i = 0; i < old.size; i++)
        if (old.slots[i].question)
            *locate(ballot, old.slots[i].question, old.slots[i].answer) = old.slots[i];
    free(old.slots);
    return true;
}

static struct sf_result *claim(struct sf_ballot *ballot, uint64_t question, int answer)
{
    struct sf_ballot_slot *slot = locate(ballot, question, answer);

    ballot->used += !slot->question;
    slot->question = question;
    slot->answer = answer;
    return &slot->result;
}

void sf_ballot_cast(struct sf_ballot *ballot, uint64_t question, int answer)
{
    if (3 * (ballot->used + 2) > 2 * ballot->size && !grow(ballot))
        return;

    int votes = ++claim(ballot, question, answer)->votes;
    struct sf_result *outcome = claim(ballot, question, OUTCOME);

    outcome->total++;
    if (votes > outcome->votes || (votes == outcome->votes && answer > outcome->answer)) {
        outcome->answer = answer;
        outcome->votes = votes;
    }
}

int sf_ballot_votes(const struct sf_ballot *ballot, uint64_t question, int answer)
{
    return ballot->size ? locate(ballot, question, answer)->result.votes : 0;
}

struct sf_result sf_ballot_result(const struct sf_ballot *ballot, uint64_t question)
{
    const struct sf_ballot_slot *slot = ballot->size ? locate(ballot, question, OUTCOME) : NULL;

    return slot && slot->question ? slot->result : (struct sf_result){.answer = -1};
}

void sf_ballot_free(struct sf_ballot *ballot)
{
    free(ballot->slots);
    *ballot = (struct sf_ballot){0};
}
