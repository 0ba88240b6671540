/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the stages of sf_scan_build share. Integers that name a thing are indexes, or -1. */
#ifndef SF_CMD_SCAN_MODEL_H
#define SF_CMD_SCAN_MODEL_H

#include "plugin/core/util/majority.h"
#include "tools/sfabric/scan/draft.h"
#include "tools/sfabric/scan/scan_types.h"

/* What the scan decides by majority: who votes, about what, and for what. */
enum sf_topic {
    SF_VOTE_SUBNET_PORTS = 1, /* hosts, subnet: how many ports they have there */
    SF_VOTE_SUBNET_RATE,      /* ports, subnet: Gb/s */
    SF_VOTE_SUBNET_COMPUTE,   /* published ports, subnet: 1 if chosen for compute */
    SF_VOTE_SUBNET_LAST,      /* ports, subnet: their fabric in the last map */
    SF_VOTE_SUBNET_SHARED,    /* hosts, two subnets: 1 if on both */
    SF_VOTE_FABRIC_PORTS,     /* members, fabric: how many ports they should have */
    SF_VOTE_FABRIC_RATE,      /* members, fabric: Gb/s */
    SF_VOTE_FABRIC_LAYER,     /* published members, fabric: link layer */
    SF_VOTE_FABRIC_TIED,      /* hosts, the fabric that lost a tie: the one that won */
    SF_VOTE_FAMILY_PORTS,     /* members, fabric and family: how many ports */
    SF_VOTE_FAMILY_RAIL_RATE, /* ports, fabric with family, and rail: Gb/s */
    SF_VOTE_UNIT_PORTS,       /* members, unit and family (or all): how many ports */
    SF_VOTE_UNIT_RATE,        /* ports, the same: Gb/s */
    SF_VOTE_RAIL_LEAF,        /* ports, unit with port order, and rail: leaf */
    SF_VOTE_LEAF_UNIT,        /* members, leaf: unit */
    SF_VOTE_LEAF_RATE,        /* ports, leaf: Gb/s */
    SF_VOTE_SWITCH_RATE,      /* links between switches, switch: Gb/s */
    SF_VOTE_LAST_PLACE,       /* the last map's node and fabric: unit */
    SF_VOTE_OLD_FOR_NEW,      /* members, level and a fabric, pod or unit: the last map's */
    SF_VOTE_NEW_FOR_OLD,      /* members, level and one of the last map's: this scan's */
};

/* A port of one of our hosts. */
struct sf_host_port {
    const struct sf_endpoint *endpoint;
    const struct sf_guid_claim *claim; /* or NULL */
    const char *device;                /* "" if unknown */
    int host;
    int subnet;
    int fabric;
    bool imported;
    bool miscabled;
};

/* A host's presence on one fabric. */
struct sf_model_member {
    int host;
    int fabric;
    int unit;                   /* -1 on a compute fabric that is not the host's own */
    struct sf_host_port *ports; /* in rail order */
    int count;
    int expected; /* ports that it should have */
    int gbps;     /* that they should run at */
};

struct sf_model_host {
    const char *name;
    int family; /* hosts whose names differ only in digits are probably one kind of machine */
    int last;   /* its node in the last map */
    int fabric; /* its compute fabric */
    struct sf_model_member *members;
    int member_count;
};

struct sf_model_fabric {
    struct sf_map_fabric facts;
    int hosts;
    int order; /* of naming: compute fabrics first, then by first host */
    int last;  /* the same fabric in the last map */
    int drafted;
    enum sf_conf_role role;
};

struct sf_model_unit {
    struct sf_map_unit facts;
    int pod;
    struct sf_model_member **members;
    int member_count;
};

struct sf_model {
    struct sf_scan_input input;
    struct sf_scan *scan;
    struct sf_error *error;
    struct sf_votes votes;
    struct sf_map_draft *draft;
    struct sf_intern *names; /* of hosts */
    struct sf_intern *taken; /* names of fabrics, pods and units, here and in the last map */

    struct sf_model_host *hosts; /* in natural order of name */
    int host_count;
    struct sf_host_port *ports; /* by host */
    int port_count;
    struct sf_model_member *members; /* by host */
    int member_count;
    struct sf_model_member **placed; /* those in units, by unit */
    struct sf_model_fabric *fabrics;
    int fabric_count;
    struct sf_model_unit *units; /* in the fabrics' order, then by first host */
    int unit_count;

    struct sf_guids last_guids; /* numbers the last map's ports */
    struct sf_last_port {
        int node;
        int fabric;
    } * last_ports;
};

static inline void sf_model_vote(struct sf_model *model, enum sf_topic topic, int about,
                                 int and_about, int answer)
{
    sf_votes_add(&model->votes, sf_votes_question(topic, about, and_about), answer);
}

static inline struct sf_votes_result sf_model_winner(const struct sf_model *model,
                                                     enum sf_topic topic, int about, int and_about)
{
    return sf_votes_winner(&model->votes, sf_votes_question(topic, about, and_about));
}

static inline int sf_model_votes(const struct sf_model *model, enum sf_topic topic, int about,
                                 int and_about, int answer)
{
    return sf_votes_count(&model->votes, sf_votes_question(topic, about, and_about), answer);
}

/* The stages, in order. Each returns 0, or -1 with the model's error set. */
int sf_last_map_index(struct sf_model *model);
int sf_hosts_find(struct sf_model *model);
int sf_fabrics_find(struct sf_model *model);
int sf_roles_guess(struct sf_model *model);
int sf_names_give_fabrics(struct sf_model *model);
int sf_roles_settle(struct sf_model *model);
int sf_units_find(struct sf_model *model);
int sf_faults_find(struct sf_model *model);
int sf_units_find_pods(struct sf_model *model);
int sf_names_give_units(struct sf_model *model);
/* These two come after the draft has its fabrics and units. */
int sf_last_map_carry(struct sf_model *model);
int sf_last_map_compare(struct sf_model *model);

/* Where the last map had a port; NULL if nowhere. */
const struct sf_last_port *sf_last_map_port(const struct sf_model *model, uint64_t guid);
/* The last map's unit for a member, or -1. */
int sf_last_map_unit(const struct sf_model *model, const struct sf_model_member *member);

/* Appends the names as a hostlist of readable length. */
void sf_model_list(struct sf_text *text, const char *const *names, int count);

#endif
