/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `sfabric show` draws, whether it came from the controller or from a map. */
#ifndef SF_CMD_RENDER_VIEW_H
#define SF_CMD_RENDER_VIEW_H

#include <slurm/slurm.h>

#include "plugin/core/cluster/cluster.h"
#include "plugin/core/util/json.h"

enum sf_view_state {
    SF_VIEW_UNKNOWN, /* a map does not say */
    SF_VIEW_FREE,
    SF_VIEW_MIXED,
    SF_VIEW_BUSY,
    SF_VIEW_DOWN, /* also drained, reserved or not responding */
    SF_VIEW_STATE_COUNT,
};

/* Strings belong to the view, are valid UTF-8 without control characters, and may be NULL. */
struct sf_view_node {
    const char *name;
    enum sf_view_state state;
    bool degraded;
    bool unpublished;
    const char *fault;
    const char *why_not; /* it cannot serve the request */
    int unit;            /* a group, or -1 */
    int domain;          /* a group, or -1 */
    int kind;            /* or -1 */
};

enum sf_view_level {
    SF_VIEW_FABRIC,
    SF_VIEW_POD,
    SF_VIEW_UNIT,
    SF_VIEW_NO_FABRIC,
    SF_VIEW_STORAGE,
    SF_VIEW_DOMAIN,
};

struct sf_view_set {
    int *items;
    int count;
};

struct sf_view_group {
    enum sf_view_level level;
    const char *name;
    int parent;                  /* or -1 */
    struct sf_view_set children; /* groups, in natural order */
    struct sf_view_set nodes;    /* its children's too, in natural order */

    /* Of a fabric; rails and rate are those of most of its nodes, or 0. */
    enum sf_layer layer;
    enum sf_reach reach;
    bool isolated_rails;
    int rails;
    int gbps;
    int uplink_percent; /* of a unit; 0 if unknown */

    int states[SF_VIEW_STATE_COUNT];
    int degraded;
    int able;  /* could serve the request, and are not down */
    int ready; /* able and free */
};

struct sf_view_port {
    char name[SF_NAME_SIZE];
    const char *role; /* "compute", "storage" or "other" */
    enum sf_layer layer;
    int gbps;
};

/* Nodes with the same nominal hardware. */
struct sf_view_kind {
    struct sf_view_set nodes;
    const char *gres;          /* as Slurm has it, or NULL */
    struct sf_gpu_layout gpus; /* none, in a map */
    bool in_domain;
    bool gdr;
    int port_count;
    struct sf_view_port ports[SF_MAX_PORTS];
};

struct sf_view_fault {
    int node;
    const char *detail;
};

/* Starts as {0}. */
struct sf_view {
    bool live;
    time_t time;         /* of the query or of the scan */
    const char *request; /* in words, or NULL */
    struct sf_request wish;
    struct sf_view_node *nodes;
    int node_count;
    struct sf_view_group *groups;
    int group_count;
    struct sf_view_set roots;
    struct sf_view_kind *kinds;
    int kind_count;
    struct sf_view_fault *faults; /* equal details together */
    int fault_count;
    struct sf_intern *strings;
    bool failed; /* memory ran out */
};

/* Each fills a view, or sets `failed`. `request` may be NULL. */
void sf_view_from_cluster(struct sf_view *view, const struct sf_cluster *cluster,
                          const node_info_msg_t *nodes, const struct sf_request *request);
void sf_view_from_map(struct sf_view *view, const struct sf_map *map,
                      const struct sf_request *request);
void sf_view_free(struct sf_view *view);

/* For those two. Groups have room from the start, so pointers to them last. */
int sf_view_start(struct sf_view *view, int nodes, int groups, const struct sf_request *request);
const char *sf_view_keep(struct sf_view *view, const char *string);
struct sf_view_group *sf_view_add_group(struct sf_view *view, enum sf_view_level level,
                                        const char *name, int parent);
/* Puts a node in a group and in those above it. */
void sf_view_join(struct sf_view *view, int group, int node);
/* Gives a node the kind with this hardware, which is added if it is new. `kind` was memset. */
void sf_view_classify(struct sf_view *view, int node, const struct sf_view_kind *kind);
void sf_view_add_fault(struct sf_view *view, int node, const char *detail);
/* Counts and sorts. */
void sf_view_finish(struct sf_view *view);

/* For those that draw. */
const char *sf_view_state_key(enum sf_view_state state);
bool sf_view_node_able(const struct sf_view_node *node);
/* Appends the hostlist of those in `nodes` (NULL for all) that pass `test` (NULL for all). */
void sf_view_hostlist(const struct sf_view *view, const struct sf_view_set *nodes,
                      bool (*test)(const struct sf_view_node *node), struct sf_text *text);
/* Appends the hostlist of the faults that read like number `first`; returns the one after them. */
int sf_view_fault_nodes(const struct sf_view *view, int first, struct sf_text *text);
/* "InfiniBand, 8 x 400 Gb/s, reachability assumed". */
void sf_view_describe_fabric(const struct sf_view_group *fabric, struct sf_text *text);
/* Where the request could run now, in a sentence. */
void sf_view_describe_request(const struct sf_view *view, struct sf_text *text);

#endif
