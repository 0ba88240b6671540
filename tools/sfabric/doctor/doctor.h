/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the doctor knows of a Slurm installation, what it can find there, and its checks. */
#ifndef SF_CMD_DOCTOR_H
#define SF_CMD_DOCTOR_H

#include "plugin/core/check/finding.h"
#include "plugin/core/util/intern.h"
#include "tools/sfabric/doctor/plugin_file.h"
#include "tools/sfabric/doctor/slurm_conf.h"
#include "tools/sfabric/util/site.h"

/* NAME, id, severity. Ids are a contract: docs/doctor.md. */
#define SF_DOCTOR_TABLE(ROW)                                       \
    ROW(CONTROLLER_UNREACHABLE, "controller-unreachable", ERROR)   \
    ROW(NO_CONTROLLER_PLUGINS, "no-controller-plugins", WARNING)   \
    ROW(PLUGIN_DIR, "plugin-dir", ERROR)                           \
    ROW(PLUGIN_RELEASE, "plugin-release", ERROR)                   \
    ROW(SELECT_NOT_LOADED, "select-not-loaded", ERROR)             \
    ROW(SUBMIT_NOT_LOADED, "submit-not-loaded", ERROR)             \
    ROW(SPANK_NOT_LOADED, "spank-not-loaded", ERROR)               \
    ROW(SPANK_REQUIRED, "spank-required", WARNING)                 \
    ROW(PROLOG_FLAGS, "prolog-flags", ERROR)                       \
    ROW(PROLOG_TIMEOUT, "prolog-timeout", WARNING)                 \
    ROW(JOB_REQUEUE, "job-requeue", WARNING)                       \
    ROW(HEALTH_CHECK_PROGRAM, "health-check-program", ERROR)       \
    ROW(HEALTH_CHECK_INTERVAL, "health-check-interval", ERROR)     \
    ROW(HEALTH_CHECK_STATES, "health-check-states", WARNING)       \
    ROW(FABRIC_CONF, "fabric-conf", ERROR)                         \
    ROW(FABRIC_CONF_NODES, "fabric-conf-nodes", WARNING)           \
    ROW(FABRIC_CONF_UNLOADED, "fabric-conf-unloaded", ERROR)       \
    ROW(FABRIC_CONF_SAVED, "fabric-conf-saved", WARNING)           \
    ROW(FABRIC_CONF_DIFFERS, "fabric-conf-differs", WARNING)       \
    ROW(FABRIC_CONF_UNSEEN, "fabric-conf-unseen", NOTE)            \
    ROW(BACKUP_DIFFERS, "backup-differs", WARNING)                 \
    ROW(BACKUP_SAVED, "backup-saved", NOTE)                        \
    ROW(REPORT_ONLY, "report-only", NOTE)                          \
    ROW(NODES_UNPUBLISHED, "nodes-unpublished", ERROR)             \
    ROW(NODES_UNDECLARED, "nodes-undeclared", WARNING)             \
    ROW(NODES_UNREADABLE, "nodes-unreadable", ERROR)               \
    ROW(NODES_CANNOT_CHECK, "nodes-cannot-check", ERROR)           \
    ROW(NODES_DEGRADED, "nodes-degraded", WARNING)                 \
    ROW(MAP_MISSING, "map-missing", ERROR)                         \
    ROW(MAP_UNREADABLE, "map-unreadable", ERROR)                   \
    ROW(MAP_STALE, "map-stale", WARNING)                           \
    ROW(MAP_INCOMPLETE, "map-incomplete", WARNING)                 \
    ROW(MAP_UNSEEN, "map-unseen", NOTE)                            \
    ROW(MAP_UNUSED, "map-unused", WARNING)                         \
    ROW(GRES_UNREADABLE, "gres-unreadable", WARNING)               \
    ROW(GRES_COUNT, "gres-count", ERROR)                           \
    ROW(GRES_UNLISTED, "gres-unlisted", WARNING)                   \
    ROW(GRES_LINKS, "gres-links", WARNING)                         \
    ROW(TOPOLOGY_UNREADABLE, "topology-unreadable", WARNING)       \
    ROW(TOPOLOGY_JOINS_FABRICS, "topology-joins-fabrics", WARNING) \
    ROW(TOPOLOGY_SPLITS_FABRIC, "topology-splits-fabric", WARNING) \
    ROW(TOPOLOGY_UNITS, "topology-units", WARNING)                 \
    ROW(TOPOLOGY_MISSING_NODES, "topology-missing-nodes", WARNING) \
    ROW(NEXT_RELEASE_MISSING, "next-release-missing", ERROR)       \
    ROW(NEXT_RELEASE_READY, "next-release-ready", NOTE)

enum sf_doctor_id {
#define SF_DOCTOR_NAME(name, id, severity) SF_DOCTOR_##name,
    SF_DOCTOR_TABLE(SF_DOCTOR_NAME)
#undef SF_DOCTOR_NAME
};

struct sf_doctor {
    struct sf_slurm_conf file; /* slurm.conf, which the next restart will use */
    struct sf_slurm_conf live; /* the running controller's; no values if it did not answer */
    int release;               /* of the installed Slurm */
    int next_release;          /* the one asked about, or 0 */
    char own_dir[PATH_MAX];    /* where our plugins for `release` are, or should be */
    char stock_dir[PATH_MAX];
    bool controller_plugins; /* they are installed, or slurm.conf asks for them */

    /* Each is NULL if it could not be had. */
    struct sf_conf *conf;
    node_info_msg_t *nodes;
    struct sf_intern *names; /* of the nodes, numbered as they are */
    struct sf_map *map;
    struct sf_cluster *cluster;

    struct json_object *findings;
    struct json_object *controllers;
    bool errors;
};

/* Adds a finding. */
void sf_doctor_find(struct sf_doctor *doctor, enum sf_doctor_id id, const char *format, ...)
    SF_PRINTF(3, 4);

/* Gives the last finding a line to put in a file, in place of line `number` or, with 0, anew. */
void sf_doctor_fix(struct sf_doctor *doctor, const char *path, int number, const char *format, ...)
    SF_PRINTF(4, 5);
/* The same, for the value of a key of slurm.conf. */
void sf_doctor_set(struct sf_doctor *doctor, enum sf_slurm_key key, const char *format, ...)
    SF_PRINTF(3, 4);

/* Prints the findings, and then the lines to change, file by file. */
void sf_doctor_print(const struct sf_doctor *doctor);

typedef bool sf_doctor_test(const struct sf_doctor *doctor, int node, const void *context);

/* Appends the nodes that pass `test` as a hostlist, and returns how many they are. */
int sf_doctor_list_nodes(const struct sf_doctor *doctor, sf_doctor_test *test, const void *context,
                         struct sf_text *text);

/* The index of a node, or -1. */
int sf_doctor_node(const struct sf_doctor *doctor, const char *name);
/* False if the node has published nothing that we can read. */
bool sf_doctor_summary(const struct sf_doctor *doctor, int node, struct sf_summary *summary);

/* The checks. Some also fill in what later ones need: cmd_doctor.c has their order. */
void sf_doctor_check_plugins(struct sf_doctor *doctor);
void sf_doctor_check_next_release(struct sf_doctor *doctor);
void sf_doctor_check_prolog(struct sf_doctor *doctor);
void sf_doctor_check_health(struct sf_doctor *doctor);
void sf_doctor_check_fabric_conf(struct sf_doctor *doctor);
void sf_doctor_check_fault_handling(struct sf_doctor *doctor);
void sf_doctor_check_controllers(struct sf_doctor *doctor);
void sf_doctor_check_map(struct sf_doctor *doctor);
void sf_doctor_check_places(struct sf_doctor *doctor);
void sf_doctor_check_nodes(struct sf_doctor *doctor);
void sf_doctor_check_gres(struct sf_doctor *doctor);
void sf_doctor_check_topology(struct sf_doctor *doctor);

#endif
