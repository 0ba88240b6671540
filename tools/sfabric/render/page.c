/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "tools/sfabric/render/html.h"
#include "tools/sfabric/render/render.h"

#define LONGEST_LABEL 5
#define NODE_PITCH 41 /* pixels, as in the style */
#define LEAST_COLUMNS 4

/* A long name is cut to its number; the unit's hostlist stands below it. */
static const char *label_of(const char *name)
{
    const char *number = name + strlen(name);

    while (number > name && isdigit((unsigned char)number[-1]))
        number--;
    if (strlen(name) <= LONGEST_LABEL || !*number)
        return name;
    return number;
}

static void put_node(const struct sf_overview *overview, const struct sf_overview_node *node,
                     bool short_label, struct sf_text *page)
{
    struct sf_text title = {0};

    sf_text_puts(&title, node->name);
    if (overview->live)
        sf_text_printf(&title, ": %s", sf_overview_state_key(node->state));
    if (node->unpublished)
        sf_text_puts(&title, "\nhas published no facts");
    if (node->fault)
        sf_text_printf(&title, "\n%s", node->fault);
    if (node->why_not)
        sf_text_printf(&title, "\ncannot serve %s: %s", overview->request, node->why_not);
    sf_text_printf(page, "<a class=\"node %s", sf_overview_state_key(node->state));
    if (node->unpublished)
        sf_text_puts(page, " unpublished");
    if (node->degraded)
        sf_text_puts(page, " degraded");
    if (node->why_not)
        sf_text_puts(page, " unable");
    sf_text_puts(page, "\"");
    if (node->kind >= 0)
        sf_text_printf(page, " href=\"#kind%d\"", node->kind);
    sf_text_puts(page, " title=\"");
    sf_html_flush(page, &title);
    sf_text_puts(page, "\">");
    sf_html_escape(page, short_label ? label_of(node->name) : node->name);
    sf_text_puts(page, "</a>");
}

static void put_nodes(const struct sf_overview *overview, const struct sf_overview_group *group,
                      struct sf_text *page)
{
    const char *first = overview->nodes[group->nodes.items[0]].name;
    size_t stem = label_of(first) - first;
    bool alike = true;

    /* Numbers alone are ambiguous unless the names differ in nothing else. */
    for (int i = 1; i < group->nodes.count && alike; i++) {
        const char *name = overview->nodes[group->nodes.items[i]].name;

        alike = label_of(name) == name + stem && strncmp(name, first, stem) == 0;
    }
    /* Units that are nearly square pack best, so that a pod takes one row. */
    if (group->level == SF_OVERVIEW_NO_FABRIC)
        sf_text_puts(page, "<div class=\"nodes\">");
    else
        sf_text_printf(page, "<div class=\"nodes\" style=\"width:%dpx\">",
                       NODE_PITCH * (int)fmax(sqrt(group->nodes.count), LEAST_COLUMNS));
    for (int i = 0; i < group->nodes.count; i++)
        put_node(overview, &overview->nodes[group->nodes.items[i]], alike, page);
    sf_text_puts(page, "</div>");
}

static void put_heading(const struct sf_overview *overview, const struct sf_overview_group *group,
                        int rank, struct sf_text *page)
{
    int count = group->nodes.count;

    sf_text_printf(page, "<h%d>", rank);
    sf_html_escape(page, group->name);
    if (overview->live && overview->request)
        sf_text_printf(page, "<small>%d of %d ready", group->ready, count);
    else if (overview->live)
        sf_text_printf(page, "<small>%d of %d free", group->states[SF_OVERVIEW_FREE], count);
    else if (overview->request && group->level != SF_OVERVIEW_STORAGE)
        sf_text_printf(page, "<small>%d of %d able", group->able, count);
    else
        sf_text_printf(page, "<small>%d node%s", count, sf_plural(count));
    if (group->degraded && group->level != SF_OVERVIEW_UNIT && group->level != SF_OVERVIEW_DOMAIN)
        sf_text_printf(page, ", <span class=\"warn\">%d degraded</span>", group->degraded);
    sf_text_printf(page, "</small></h%d>", rank);
}

static void put_hostlist(const struct sf_overview *overview, const struct sf_overview_group *group,
                         struct sf_text *page)
{
    struct sf_text text = {0};

    sf_overview_hostlist(overview, &group->nodes, NULL, &text);
    sf_text_puts(page, "<p class=\"soft\">");
    sf_html_flush(page, &text);
    sf_text_puts(page, "</p>");
}

static void put_unit(const struct sf_overview *overview, const struct sf_overview_group *unit,
                     struct sf_text *page)
{
    sf_text_printf(page, "<div class=\"unit%s\">",
                   unit->level == SF_OVERVIEW_DOMAIN ? " card" : "");
    put_heading(overview, unit, 4, page);
    put_nodes(overview, unit, page);
    put_hostlist(overview, unit, page);
    sf_text_puts(page, "</div>\n");
}

static void put_root(const struct sf_overview *overview, const struct sf_overview_group *root,
                     struct sf_text *page)
{
    struct sf_text text = {0};

    sf_text_puts(page, "<section class=\"card\">");
    put_heading(overview, root, 3, page);
    if (root->level == SF_OVERVIEW_NO_FABRIC) {
        put_hostlist(overview, root, page);
        put_nodes(overview, root, page);
    } else {
        sf_overview_describe_fabric(root, &text);
        sf_text_puts(page, "<p>");
        sf_html_flush(page, &text);
        sf_text_puts(page, "</p>\n");
    }
    if (root->level == SF_OVERVIEW_STORAGE)
        put_hostlist(overview, root, page);
    for (int i = 0; i < root->children.count; i++) {
        const struct sf_overview_group *pod = &overview->groups[root->children.items[i]];

        sf_text_puts(page, "<div class=\"pod\">");
        if (root->children.count > 1)
            put_heading(overview, pod, 4, page);
        sf_text_puts(page, "<div class=\"row\">\n");
        for (int k = 0; k < pod->children.count; k++)
            put_unit(overview, &overview->groups[pod->children.items[k]], page);
        sf_text_puts(page, "</div></div>\n");
    }
    sf_text_puts(page, "</section>\n");
}

static void put_roots(const struct sf_overview *overview, bool domains, struct sf_text *page)
{
    bool opened = false;

    for (int i = 0; i < overview->roots.count; i++) {
        const struct sf_overview_group *root = &overview->groups[overview->roots.items[i]];

        if ((root->level == SF_OVERVIEW_DOMAIN) != domains)
            continue;
        if (!opened)
            sf_text_printf(page, "<h2>%s</h2><div class=\"row\">\n",
                           domains ? "NVLink domains" : "Fabrics");
        opened = true;
        if (domains)
            put_unit(overview, root, page);
        else
            put_root(overview, root, page);
    }
    if (opened)
        sf_text_puts(page, "</div>\n");
}

static void put_legend(const struct sf_overview *overview, struct sf_text *page)
{
    static const struct {
        const char *classes;
        const char *meaning;
        bool live;
        bool offline;
        bool request;
    } keys[] = {
        {"unknown", "cabled as its peers are", .offline = true},
        {"free", "free", .live = true},
        {"mixed", "partly in use", .live = true},
        {"busy", "in use", .live = true},
        {"down", "down, drained or reserved", .live = true},
        {"unknown degraded", "degraded", .live = true, .offline = true},
        {"unpublished", "no facts published", .live = true},
        {"unknown unable", "cannot serve the request", .live = true, .offline = true,
         .request = true},
    };

    sf_text_puts(page, "<div class=\"row legend\">");
    for (size_t i = 0; i < SF_COUNT(keys); i++) {
        bool applies = overview->live ? keys[i].live : keys[i].offline;

        if (applies && (overview->request || !keys[i].request))
            sf_text_printf(page, "<span><span class=\"node %s\">n</span>%s</span>", keys[i].classes,
                           keys[i].meaning);
    }
    sf_text_puts(page, "</div>\n");
}

static void put_header(const struct sf_overview *overview, struct sf_text *page)
{
    struct sf_text text = {0};
    char when[64] = "";
    struct tm parts;

    if (overview->time && gmtime_r(&overview->time, &parts))
        strftime(when, sizeof(when), " at %F %R UTC", &parts);
    sf_text_printf(page,
                   "<h1>Fabric of %d node%s</h1><p class=\"soft\">%s%s. Point at a node for "
                   "its details.</p>\n",
                   overview->node_count, sf_plural(overview->node_count),
                   overview->live ? "As the controller saw it" : "From a map scanned", when);
    if (overview->request) {
        sf_overview_describe_request(overview, &text);
        sf_text_puts(page, "<p class=\"card request\">");
        sf_html_flush(page, &text);
        sf_text_puts(page, "</p>\n");
    }
    put_legend(overview, page);
}

static void put_faults(const struct sf_overview *overview, struct sf_text *page)
{
    if (!overview->fault_count)
        return;
    sf_text_puts(page, "<h2>Faults</h2><div class=\"card\"><table>\n");
    for (int next = 0; next < overview->fault_count;) {
        const char *detail = overview->faults[next].detail;
        struct sf_text nodes = {0};

        next = sf_overview_fault_nodes(overview, next, &nodes);
        sf_text_puts(page, "<tr><td>");
        sf_html_flush(page, &nodes);
        sf_text_puts(page, "<td>");
        sf_html_escape(page, detail);
        sf_text_puts(page, "\n");
    }
    sf_text_puts(page, "</table></div>\n");
}

void sf_render_page(const struct sf_overview *overview, struct sf_text *page)
{
    sf_text_printf(page,
                   "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                   "<meta http-equiv=\"Content-Security-Policy\" "
                   "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                   "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                   "<title>slurm-fabric</title>\n<style>\n%s</style></head><body>\n",
                   sf_html_style);
    put_header(overview, page);
    put_roots(overview, false, page);
    put_roots(overview, true, page);
    put_faults(overview, page);
    if (overview->kind_count) {
        sf_text_puts(page, "<h2>Kinds of node</h2><div class=\"row\">\n");
        for (int i = 0; i < overview->kind_count; i++)
            sf_html_kind(overview, &overview->kinds[i], page);
        sf_text_puts(page, "</div>\n");
    }
    sf_text_puts(page, "</body></html>\n");
}
