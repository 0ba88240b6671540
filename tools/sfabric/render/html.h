/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of the HTML page that have files of their own. */
#ifndef SF_CMD_RENDER_HTML_H
#define SF_CMD_RENDER_HTML_H

#include "tools/sfabric/render/overview.h"

extern const char sf_html_style[];

/* Appends a string so that it is text, both between tags and in a quoted attribute. */
void sf_html_escape(struct sf_text *page, const char *string);
/* The same for `text`, which is then emptied. */
void sf_html_flush(struct sf_text *page, struct sf_text *text);

/* Appends a card that draws one kind of node: its GPUs, NVLinks and ports. */
void sf_html_kind(const struct sf_overview *overview, const struct sf_overview_kind *kind,
                  struct sf_text *page);

#endif
