/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/core/util/majority.h"

#include <stdlib.h>
#include <sys/param.h>

#define MIN_SLOTS 256
#define WINNER (-1) /* the answer under which a question's running result is kept */

/* The slots are a hash table with linear probing, whose size is a power of two. */
struct sf_votes_slot {
    uint64_t question; /* 0 in an empty slot */
    int answer;
    struct sf_votes_result result;
};

/* The slot that holds the pair, or the empty one where it belongs. */
static struct sf_votes_slot *find_slot(const struct sf_votes *votes, uint64_t question, int answer)
{
    uint64_t hash = (question ^ question >> 29) * 0x9e3779b97f4a7c15 + (uint64_t)answer;
    size_t index = (hash ^ hash >> 32) * 0xd6e8feb86659fd93 >> 32;

    for (;; index++) {
        struct sf_votes_slot *slot = &votes->slots[index & (votes->size - 1)];

        if (!slot->question || (slot->question == question && slot->answer == answer))
            return slot;
    }
}

static int grow(struct sf_votes *votes)
{
    struct sf_votes old = *votes;
    size_t size = MAX(2 * old.size, MIN_SLOTS);
    struct sf_votes_slot *slots = calloc(size, sizeof(*slots));

    if (!slots)
        return -1;
    votes->slots = slots;
    votes->size = size;
    for (size_t i = 0; i < old.size; i++)
        if (old.slots[i].question)
            *find_slot(votes, old.slots[i].question, old.slots[i].answer) = old.slots[i];
    free(old.slots);
    return 0;
}

static struct sf_votes_result *find_or_add(struct sf_votes *votes, uint64_t question, int answer)
{
    struct sf_votes_slot *slot = find_slot(votes, question, answer);

    if (!slot->question) {
        slot->question = question;
        slot->answer = answer;
        votes->used++;
    }
    return &slot->result;
}

void sf_votes_add(struct sf_votes *votes, uint64_t question, int answer)
{
    /* A vote may take two slots, and the table stays at most two thirds full. */
    if (3 * (votes->used + 2) > 2 * votes->size && grow(votes) < 0) {
        votes->failed = true;
        return;
    }

    struct sf_votes_result *own = find_or_add(votes, question, answer);
    struct sf_votes_result *winner = find_or_add(votes, question, WINNER);

    own->votes++;
    winner->total++;
    if (own->votes > winner->votes || (own->votes == winner->votes && answer > winner->answer)) {
        winner->answer = answer;
        winner->votes = own->votes;
    }
}

int sf_votes_count(const struct sf_votes *votes, uint64_t question, int answer)
{
    if (!votes->size)
        return 0;
    return find_slot(votes, question, answer)->result.votes;
}

struct sf_votes_result sf_votes_winner(const struct sf_votes *votes, uint64_t question)
{
    if (!sf_votes_count(votes, question, WINNER))
        return (struct sf_votes_result){.answer = -1};
    return find_slot(votes, question, WINNER)->result;
}

void sf_votes_free(struct sf_votes *votes)
{
    free(votes->slots);
    *votes = (struct sf_votes){0};
}
