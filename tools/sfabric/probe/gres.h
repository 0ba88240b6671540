/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What gres.conf says of one node's GPUs, and so which number Slurm gives to each. */
#ifndef SF_CMD_PROBE_GRES_H
#define SF_CMD_PROBE_GRES_H

#include "plugin/core/node/facts.h"

#define SF_GRES_NAME "gres.conf"
#define SF_GRES_MAX_DEVICES (7 * SF_MAX_GPUS) /* MIG devices count one each */

enum sf_gres_detection {
    SF_GRES_LISTED, /* no AutoDetect: numbered in the order of the File= entries */
    SF_GRES_NVML,   /* numbered in NVML's order, which is the PCI bus's */
    SF_GRES_NVIDIA, /* AutoDetect=nvidia knows no links, so it numbers by device file */
};

struct sf_gres_device {
    int minor; /* N of /dev/nvidiaN; -1 for any other file */
    char type[SF_NAME_SIZE];
    int link_count;         /* 0 without Links= */
    int links[SF_MAX_GPUS]; /* by Slurm's number; -1 for itself */
    int line;
};

struct sf_gres {
    enum sf_gres_detection detection;
    int count;
    struct sf_gres_device devices[SF_GRES_MAX_DEVICES];
};

/* Reads the lines for `node`. A file that does not exist has none. */
int sf_gres_load(struct sf_gres *gres, const char *path, const char *node, struct sf_error *error);

/* Slurm lists typed GPUs in the order of the node's Gres= value, such as "gpu:a100:2,gpu:t4:2". */
void sf_gres_order_types(struct sf_gres *gres, const char *node_gres);

/* Both of those, from the files of this machine's Slurm, if it has one. */
int sf_gres_load_site(struct sf_gres *gres, const char *node, struct sf_error *error);

/* Sets each GPU's `gres_index`. Where `gres` says nothing of them, it is PCI order. */
void sf_gres_number(const struct sf_gres *gres, struct sf_facts *facts);

/* Appends the least gres.conf that numbers the GPUs in the same way. */
void sf_gres_format(const struct sf_gres *gres, struct sf_text *text);

#endif
