/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells compute fabrics from storage, and gives each host its compute fabric. */
#include "plugin/core/util/array.h"
#include "tools/sfabric/scan/model.h"

struct standing {
    int won; /* hosts that had a choice */
    int lost;
    int sole; /* hosts that had none */
};

static int compute_ports(const struct sf_member *member)
{
    int count = 0;

    for (int i = 0; i < member->count; i++)
        count += member->plugs[i].claim && member->plugs[i].claim->compute;
    return count;
}

static int fastest(const struct sf_member *member)
{
    int gbps = 0;

    for (int i = 0; i < member->count; i++)
        gbps = member->plugs[i].port->gbps > gbps ? member->plugs[i].port->gbps : gbps;
    return gbps;
}

static int said_by_admin(const struct sf_model *model, const struct sf_member *member)
{
    enum sf_conf_role role = model->fabrics[member->fabric].role;

    return (role == SF_CONF_ROLE_COMPUTE) - (role == SF_CONF_ROLE_STORAGE);
}

/* Above 0 if `one` is more surely the compute fabric; 0 is a tie. */
static int weigh(const struct sf_model *model, const struct sf_member *one,
                 const struct sf_member *other)
{
    int order = said_by_admin(model, one) - said_by_admin(model, other);

    order = order ? order : one->count - other->count;
    return order ? order : compute_ports(one) - compute_ports(other);
}

/* A guess for a tie: storage is seldom the faster, and tends to reach more hosts. */
static bool prefer(const struct sf_model *model, const struct sf_member *one,
                   const struct sf_member *other)
{
    int order = weigh(model, one, other);

    order = order ? order : fastest(one) - fastest(other);
    order = order ? order : model->fabrics[other->fabric].hosts - model->fabrics[one->fabric].hosts;
    return order ? order > 0 : one->fabric < other->fabric;
}

/* The host says that its compute ports are on none of these: RoCE, or a subnet not scanned. */
static bool computes_elsewhere(const struct sf_model *model, const struct sf_host *host)
{
    const struct sf_profile *profile = sf_roster_find_profile(model->input.roster, host->name);

    for (int i = 0; i < host->member_count; i++) {
        const struct sf_member *member = &host->members[i];
        const struct sf_claim *claim = member->plugs->claim;

        if (!claim || !claim->published || compute_ports(member) ||
            said_by_admin(model, member) > 0)
            return false;
    }
    return profile && profile->layer != SF_LAYER_UNKNOWN;
}

static const struct sf_member *choose(const struct sf_model *model, const struct sf_host *host,
                                      bool compute_only)
{
    const struct sf_member *best = NULL;

    if (computes_elsewhere(model, host))
        return NULL;
    for (int i = 0; i < host->member_count; i++) {
        const struct sf_member *member = &host->members[i];

        if ((!compute_only || model->fabrics[member->fabric].facts.compute) &&
            (!best || prefer(model, member, best)))
            best = member;
    }
    return best;
}

static int elect(struct sf_model *model)
{
    struct standing *standings = calloc((size_t)model->fabric_count + 1, sizeof(*standings));

    if (!standings)
        return sf_fail_memory(model->error);
    for (int i = 0; i < model->host_count; i++) {
        const struct sf_host *host = &model->hosts[i];
        const struct sf_member *best = choose(model, host, false);

        for (int j = 0; j < host->member_count; j++) {
            struct standing *standing = &standings[host->members[j].fabric];

            if (&host->members[j] != best)
                standing->lost++;
            else if (host->member_count > 1)
                standing->won++;
            else
                standing->sole++;
        }
    }
    for (int i = 0; i < model->fabric_count; i++) {
        struct sf_model_fabric *fabric = &model->fabrics[i];
        /* Without a list of nodes, hosts on one fabric alone may well be its file servers. */
        int sole = model->input.roster->closed ? standings[i].sole : standings[i].sole / 4;

        fabric->facts.compute =
            fabric->role == SF_CONF_ROLE_UNSET
                ? standings[i].won + sole > standings[i].lost || !standings[i].lost
                : fabric->role == SF_CONF_ROLE_COMPUTE;
    }
    free(standings);
    return 0;
}

int sf_roles_guess(struct sf_model *model)
{
    return elect(model);
}

static void apply_conf(struct sf_model *model)
{
    const struct sf_conf *conf = model->input.conf;

    for (int i = 0; conf && i < conf->fabric_count; i++) {
        const struct sf_conf_fabric *line = &conf->fabrics[i];

        for (int j = 0; j < model->fabric_count && !line->nodes.count; j++) {
            struct sf_model_fabric *fabric = &model->fabrics[j];

            if (strcmp(fabric->facts.name, line->name) != 0)
                continue;
            fabric->role = line->role ? line->role : fabric->role;
            fabric->facts.layer = line->layer ? line->layer : fabric->facts.layer;
            fabric->facts.isolated_rails |= line->isolated_rails;
        }
    }
}

/* A few login nodes with one port on each side of a clear divide are no tie worth a word. */
static void report_tie(struct sf_model *model, int index)
{
    const struct sf_model_fabric *loser = &model->fabrics[index];
    struct sf_result tie = sf_model_ask(model, SF_FABRIC_TIED, index, 0);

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
    if (elect(model) < 0)
        return -1;
    for (int i = 0; i < model->host_count; i++) {
        struct sf_host *host = &model->hosts[i];
        const struct sf_member *best = choose(model, host, true);

        host->fabric = best ? best->fabric : -1;
        for (int j = 0; best && j < host->member_count; j++)
            if (&host->members[j] != best && weigh(model, best, &host->members[j]) == 0)
                sf_model_vote(model, SF_FABRIC_TIED, host->members[j].fabric, 0, best->fabric);
    }
    for (int i = 0; i < model->fabric_count; i++)
        report_tie(model, i);
    return 0;
}
