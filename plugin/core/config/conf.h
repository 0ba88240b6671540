/* SPDX-License-Identifier: GPL-2.0-or-later */
/* fabric.conf: the site's policy, and what the admin declares about fabrics and nodes. */
#ifndef SF_CONFIG_CONF_H
#define SF_CONFIG_CONF_H

#include "plugin/core/config/conf_types.h"

#define SF_CONF_NAME "fabric.conf" /* beside slurm.conf */
#define SF_CONF_MAX_BYTES ((size_t)16 << 20)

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
