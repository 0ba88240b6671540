/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells compute fabrics from storage, and gives each host its compute fabric. */
#include <sys/param.h>

#include "plugin/core/util/array.h"
#include "tools/sfabric/scan/model.h"

struct score {
    int won; /* hosts that had a choice */
    int lost;
    int sole; /* hosts that had none */
};

static int compute_ports(const struct sf_model_member *member)
{
    int count = 0;

    for (int i = 0; i < member->count; i++)
        if (member->ports[i].claim && member->ports[i].claim->compute)
            count++;
    return count;
}

static int fastest(const struct sf_model_member *member)
{
    int gbps = 0;

    for (int i = 0; i < member->count; i++)
        gbps = MAX(gbps, member->ports[i].endpoint->gbps);
    return gbps;
}

/* 1 if fabric.conf calls the member's fabric compute, -1 if storage, and otherwise 0. */
static int declared_role(const struct sf_model *model, const struct sf_model_member *member)
{
    enum sf_conf_role role = model->fabrics[member->fabric].role;

    if (role == SF_CONF_ROLE_COMPUTE)
        return 1;
    if (role == SF_CONF_ROLE_STORAGE)
        return -1;
    return 0;
}

/* Above 0 if `one` is more surely the compute fabric; 0 is a tie. */
static int compare_evidence(const struct sf_model *model, const struct sf_model_member *one,
                            const struct sf_model_member *other)
{
    int order = declared_role(model, one) - declared_role(model, other);

    if (order)
        return order;
    if (one->count != other->count)
        return one->count - other->count;
    return compute_ports(one) - compute_ports(other);
}

/* A guess for a tie: storage is seldom the faster, and tends to reach more hosts. */
static bool prefer(const struct sf_model *model, const struct sf_model_member *one,
                   const struct sf_model_member *other)
{
    int order = compare_evidence(model, one, other);

    if (!order)
        order = fastest(one) - fastest(other);
    if (!order)
        order = model->fabrics[other->fabric].hosts - model->fabrics[one->fabric].hosts;
    if (!order)
        order = other->fabric - one->fabric;
    return order > 0;
}

/* The host says that its compute ports are on none of these: RoCE, or a subnet not scanned. */
static bool computes_elsewhere(const struct sf_model *model, const struct sf_model_host *host)
{
    const struct sf_host_summary *published =
        sf_host_index_find_summary(model->input.host_index, host->name);

    for (int i = 0; i < host->member_count; i++) {
        const struct sf_model_member *member = &host->members[i];
        const struct sf_guid_claim *claim = member->ports->claim;

        if (!claim || !claim->published || compute_ports(member) ||
            declared_role(model, member) > 0)
            return false;
    }
    return published && published->layer != SF_LAYER_UNKNOWN;
}

static const struct sf_model_member *choose(const struct sf_model *model,
                                            const struct sf_model_host *host, bool compute_only)
{
    const struct sf_model_member *best = NULL;

    if (computes_elsewhere(model, host))
        return NULL;
    for (int i = 0; i < host->member_count; i++) {
        const struct sf_model_member *member = &host->members[i];

        if ((!compute_only || model->fabrics[member->fabric].facts.compute) &&
            (!best || prefer(model, member, best)))
            best = member;
    }
    return best;
}

int sf_roles_guess(struct sf_model *model)
{
    struct score *scores = calloc((size_t)model->fabric_count + 1, sizeof(*scores));

    if (!scores)
        return sf_fail_memory(model->error);
    for (int i = 0; i < model->host_count; i++) {
        const struct sf_model_host *host = &model->hosts[i];
        const struct sf_model_member *best = choose(model, host, false);

        for (int j = 0; j < host->member_count; j++) {
            struct score *score = &scores[host->members[j].fabric];

            if (&host->members[j] != best)
                score->lost++;
            else if (host->member_count > 1)
                score->won++;
            else
                score->sole++;
        }
    }
    for (int i = 0; i < model->fabric_count; i++) {
        struct sf_model_fabric *fabric = &model->fabrics[i];

        /* Without a list of nodes, hosts on one fabric alone may well be its file servers. */
        if (!model->input.host_index->closed)
            scores[i].sole /= 4;
        if (fabric->role != SF_CONF_ROLE_UNSET)
            fabric->facts.compute = fabric->role == SF_CONF_ROLE_COMPUTE;
        else
            fabric->facts.compute =
                scores[i].won + scores[i].sole > scores[i].lost || !scores[i].lost;
    }
    free(scores);
    return 0;
}

static void apply_conf(struct sf_model *model)
{
    const struct sf_conf *conf = model->input.conf;

    if (!conf)
        return;
    for (int i = 0; i < conf->fabric_count; i++) {
        const struct sf_conf_fabric *line = &conf->fabrics[i];

        if (line->nodes.count)
            continue;
        for (int j = 0; j < model->fabric_count; j++) {
            struct sf_model_fabric *fabric = &model->fabrics[j];

            if (strcmp(fabric->facts.name, line->name) != 0)
                continue;
            if (line->role)
                fabric->role = line->role;
            if (line->layer)
                fabric->facts.layer = line->layer;
            fabric->facts.isolated_rails |= line->isolated_rails;
        }
    }
}

/* A few login nodes with one port on each side of a clear divide do not get a warning. */
static void report_tie(struct sf_model *model, int index)
{
    const struct sf_model_fabric *loser = &model->fabrics[index];
    struct sf_votes_result tie = sf_model_winner(model, SF_VOTE_FABRIC_TIED, index, 0);

    if (!tie.total)
        return;

    const struct sf_model_fabric *winner = &model->fabrics[tie.answer];

    if (loser->facts.compute || 4 * tie.votes >= winner->hosts)
        sf_text_printf(&model->scan->warnings,
                       "a tie between %s and %s: %d node%s as many ports on each, and %s was taken "
                       "for compute; if that is wrong, put FabricName=%s Role=compute in %s\n",
                       winner->facts.name, loser->facts.name, tie.votes,
                       tie.votes == 1 ? " has" : "s have", winner->facts.name, loser->facts.name,
                       SF_CONF_NAME);
}

int sf_roles_settle(struct sf_model *model)
{
    apply_conf(model);
    if (sf_roles_guess(model) < 0)
        return -1;
    for (int i = 0; i < model->host_count; i++) {
        struct sf_model_host *host = &model->hosts[i];
        const struct sf_model_member *best = choose(model, host, true);

        host->fabric = -1;
        if (!best)
            continue;
        host->fabric = best->fabric;
        for (int j = 0; j < host->member_count; j++)
            if (&host->members[j] != best && compare_evidence(model, best, &host->members[j]) == 0)
                sf_model_vote(model, SF_VOTE_FABRIC_TIED, host->members[j].fabric, 0, best->fabric);
    }
    for (int i = 0; i < model->fabric_count; i++)
        report_tie(model, i);
    return 0;
}
