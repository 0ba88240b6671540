/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The three forms of an overview. */
#ifndef SF_CMD_RENDER_H
#define SF_CMD_RENDER_H

#include "tools/sfabric/render/overview.h"

/* A tree for the terminal, with a line for each unit. */
void sf_render_tree(const struct sf_overview *overview, bool colour, struct sf_text *text);
/* One HTML page that needs no other file and runs no script. */
void sf_render_page(const struct sf_overview *overview, struct sf_text *page);
/* Adds the overview's members to an object. */
void sf_render_json(const struct sf_overview *overview, struct json_object *json);

#endif
