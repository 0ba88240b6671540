/* SPDX-License-Identifier: GPL-2.0-or-later */
/* fabric.conf: the site's policy, and what the admin declares about fabrics and nodes. */
#ifndef SF_CONFIG_CONF_H
#define SF_CONFIG_CONF_H

#include "plugin/core/config/request.h"
#include "plugin/core/util/hostlist.h"

#define SF_CONF_NAME "fabric.conf" /* beside slurm.conf */
#define SF_CONF_MAX_BYTES ((size_t)16 << 20)

enum sf_on_fault {
    SF_ON_FAULT_REQUEUE, /* a job that cannot be requeued fails */
    SF_ON_FAULT_FAIL,
    SF_ON_FAULT_WARN,
};

/* What a node needs to know of the policy. It travels in the verdict. Strings may be NULL. */
struct sf_policy {
    bool report_only;          /* Mode=report: log what would be done, and change nothing */
    enum sf_on_fault on_fault; /* OnFault= */
    int max_requeues;          /* MaxRequeues= */
    bool drain_on_fault;       /* DrainOnFault= */
    int probe_timeout;         /* ProbeTimeout=, seconds */
    bool require_rdma;         /* RequireRDMA=: make a fall back to TCP fatal */
    bool set_nvshmem;          /* SetNVSHMEM= */
    char *interface;           /* Interface=: the bootstrap interface, by name */
    char *set_env;             /* SetEnv=NAME=value, repeatable; here one a line */
    char *allow_env;           /* AllowEnv=: variables that are never reported; commas */
    char *allow_findings;      /* AllowFindings=: ids that count as notes only; commas */
};

enum sf_conf_role {
    SF_CONF_ROLE_UNSET,
    SF_CONF_ROLE_COMPUTE,
    SF_CONF_ROLE_STORAGE,
};

/*
 * A FabricName= line. With Nodes= it declares that they reach each other; several lines of one
 * name give its units. Without, it corrects the scanned fabric of that name.
 */
struct sf_conf_fabric {
    char *name;
    struct sf_hostlist nodes; /* Nodes= */
    enum sf_layer layer;      /* Type=; unknown if not given */
    enum sf_conf_role role;   /* Role= */
    bool isolated_rails;      /* IsolatedRails= */
    char *unit;               /* Unit=, or NULL */
    char *pod;                /* Pod=, or NULL */
    int line;
};

/* GPU masks, in Slurm's GRES order, written 0,2/1,3 or 0-7. */
struct sf_conf_groups {
    int count;
    uint32_t masks[SF_MAX_GPUS];
};

/*
 * A NodeName= line: the nominal hardware of these nodes, which also stands in for the facts of one
 * that has published none. 0 and NULL mean not declared.
 */
struct sf_conf_node {
    struct sf_hostlist nodes;
    int rails;                    /* Rails= */
    int gbps;                     /* Rate= */
    bool gdr;                     /* GPUDirect= */
    int gpus;                     /* GPUs= */
    int gpu_mib;                  /* GPUMemory= */
    struct sf_conf_groups groups; /* NVLinkGroups=; each is all-to-all */
    int nvlink_gen;               /* NVLinkGen= */
    int nvlinks;                  /* NVLinks=, a GPU */
    char *domain;                 /* NVLinkDomain= */
    char *use_ports;              /* UsePorts= */
    char *skip_ports;             /* SkipPorts= */
    int line;
};

struct sf_conf_partition {
    char *name;
    struct sf_request request; /* DefaultRequest= */
    int line;
};

struct sf_conf {
    struct sf_policy policy;
    struct sf_request default_request; /* DefaultRequest=, where no PartitionName= line applies */
    int max_wait;                      /* MaxWait=, seconds */
    bool steer_other_jobs;             /* SteerOtherJobs= */
    char *map_file;                    /* MapFile=; NULL for SF_MAP_NAME in StateSaveLocation */
    int max_map_age;                   /* MaxMapAge=, seconds */
    char *use_ports;                   /* UsePorts=: exactly these are compute ports */
    char *skip_ports;                  /* SkipPorts=: these never are */

    struct sf_conf_partition *partitions;
    int partition_count;
    struct sf_conf_fabric *fabrics;
    int fabric_count;
    struct sf_conf_node *nodes;
    int node_count;
};

/* Each returns NULL with a message that starts "PATH:LINE: ". "" gives the defaults. */
struct sf_conf *sf_conf_parse(const char *text, size_t length, const char *path,
                              struct sf_error *error);
/* A file that does not exist gives the defaults. */
struct sf_conf *sf_conf_load(const char *path, struct sf_error *error);
void sf_conf_destroy(struct sf_conf *conf);

/* What can be told of a file's text without parsing it, so of a bad one too. */
struct sf_conf_outline {
    uint64_t digest; /* of all but blank lines and lines of comment; 0 if there is nothing else */
    bool may_bind;   /* it names DefaultRequest, and does not say Mode=report */
};

struct sf_conf_outline sf_conf_outline(const char *text);

const struct sf_request *sf_conf_default_request(const struct sf_conf *conf, const char *partition);

/* What the admin says of a port. */
enum sf_port_choice {
    SF_PORT_AUTO,
    SF_PORT_USE,
    SF_PORT_SKIP,
};

/* The NodeName= line that lists `name`, or NULL. No node is on two lines. */
const struct sf_conf_node *sf_conf_find_node(const struct sf_conf *conf, const char *name);
/* Applies UsePorts= and SkipPorts= to "mlx5_0:1". `node` may be NULL; its lists come first. */
enum sf_port_choice sf_conf_choose_port(const struct sf_conf *conf, const struct sf_conf_node *node,
                                        const char *port);

/* Every key, for help texts and tests: row `index`, or NULL past the end. */
const char *sf_conf_key(size_t index);

#endif
