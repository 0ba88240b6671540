/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What doctor knows of a Slurm installation, and how its checks report. */
#ifndef SF_CMD_DOCTOR_H
#define SF_CMD_DOCTOR_H

#include "plugin/core/check/finding.h"
#include "plugin/core/util/intern.h"
#include "tools/sfabric/doctor/plugin_file.h"
#include "tools/sfabric/doctor/slurm_conf.h"
#include "tools/sfabric/util/site.h"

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

    /* The output: --json's two arrays, and the findings as lines of text. */
    struct json_object *findings;
    struct json_object *controllers;
    struct sf_text lines;
    bool errors;
};

/* Adds a finding. Its message may list thousands of nodes, so it is never cut. */
void sf_doctor_find(struct sf_doctor *doctor, enum sf_finding_id id, const char *format, ...)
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

/* The checks of table.h, which has their order. */
#define SF_DOCTOR_DECLARE(function) void function(struct sf_doctor *doctor);
SF_DOCTOR_CHECKS(SF_DOCTOR_DECLARE)
#undef SF_DOCTOR_DECLARE

#endif
