/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <stdio.h>
#include <string.h>

#include "plugin/core/util/array.h"
#include "tools/sfabric/render/render.h"

#define MOST_LINES 12 /* of faults, or of reasons, before they are summed up */

#define BOLD "\033[1m"
#define RED "\033[31m"
#define GREEN "\033[32m"
#define YELLOW "\033[33m"

enum column {
    COLUMN_NODES,
    COLUMN_FREE,
    COLUMN_BUSY,
    COLUMN_DOWN,
    COLUMN_DEGRADED,
    COLUMN_ABLE,
    COLUMN_READY,
    COLUMN_COUNT,
};

static const struct {
    const char *head;
    const char *colour;
    bool live;    /* needs the controller */
    bool request; /* needs a request */
} columns[COLUMN_COUNT] = {
    [COLUMN_NODES] = {"NODES"},
    [COLUMN_FREE] = {" FREE", GREEN, .live = true},
    [COLUMN_BUSY] = {" BUSY", .live = true},
    [COLUMN_DOWN] = {" DOWN", RED, .live = true},
    [COLUMN_DEGRADED] = {"DEGRADED", YELLOW},
    [COLUMN_ABLE] = {" ABLE", .request = true},
    [COLUMN_READY] = {"READY", GREEN, .live = true, .request = true},
};

struct tree {
    const struct sf_view *view;
    bool colour;
    int width; /* of the first column */
    struct sf_text *text;
};

static void paint(const struct tree *tree, const char *colour, const char *string, int width)
{
    bool on = tree->colour && colour;

    sf_text_printf(tree->text, "%s%*s%s", on ? colour : "", width, string, on ? "\033[0m" : "");
}

static bool is_shown(const struct sf_view *view, int column)
{
    return (view->live || !columns[column].live) && (view->request || !columns[column].request);
}

static void put_counts(const struct tree *tree, const struct sf_view_group *group)
{
    const int counts[COLUMN_COUNT] = {
        [COLUMN_NODES] = group->nodes.count,
        [COLUMN_FREE] = group->states[SF_VIEW_FREE],
        [COLUMN_BUSY] = group->states[SF_VIEW_BUSY] + group->states[SF_VIEW_MIXED],
        [COLUMN_DOWN] = group->states[SF_VIEW_DOWN],
        [COLUMN_DEGRADED] = group->degraded,
        [COLUMN_ABLE] = group->able,
        [COLUMN_READY] = group->ready,
    };

    for (int column = 0; column < COLUMN_COUNT; column++) {
        char cell[16] = "-";

        if (!is_shown(tree->view, column))
            continue;
        if (group->level != SF_VIEW_STORAGE || column == COLUMN_NODES)
            snprintf(cell, sizeof(cell), "%d", counts[column]);
        paint(tree, counts[column] ? columns[column].colour : NULL, cell,
              (int)strlen(columns[column].head) + 1);
    }
}

static void put_row(const struct tree *tree, const struct sf_view_group *group, const char *branch)
{
    char label[2 * SF_NAME_SIZE];

    snprintf(label, sizeof(label), "%s%s", branch, group->name);
    paint(tree, group->parent < 0 ? BOLD : NULL, label, -tree->width);
    put_counts(tree, group);
    if (group->level != SF_VIEW_POD)
        sf_text_puts(tree->text, "  ");
    if (group->level == SF_VIEW_FABRIC || group->level == SF_VIEW_STORAGE)
        sf_view_describe_fabric(group, tree->text);
    else if (group->level != SF_VIEW_POD)
        sf_view_hostlist(tree->view, &group->nodes, NULL, tree->text);
    if (group->level == SF_VIEW_DOMAIN)
        sf_text_puts(tree->text, " (NVLink domain)");
    sf_text_puts(tree->text, "\n");
}

static void put_units(const struct tree *tree, const struct sf_view_group *pod, const char *indent)
{
    for (int i = 0; i < pod->children.count; i++) {
        char branch[16];

        snprintf(branch, sizeof(branch), "%s%s", indent,
                 i + 1 < pod->children.count ? "|- " : "`- ");
        put_row(tree, &tree->view->groups[pod->children.items[i]], branch);
    }
}

/* A fabric's only pod would repeat its line. */
static void put_root(const struct tree *tree, const struct sf_view_group *root)
{
    put_row(tree, root, "");
    for (int i = 0; i < root->children.count; i++) {
        const struct sf_view_group *pod = &tree->view->groups[root->children.items[i]];
        bool last = i + 1 == root->children.count;

        if (root->children.count > 1)
            put_row(tree, pod, last ? "`- " : "|- ");
        put_units(tree, pod, root->children.count == 1 ? "" : last ? "   " : "|  ");
    }
}

static int name_width(const struct sf_view *view)
{
    int width = (int)strlen("NAME");

    for (int i = 0; i < view->group_count; i++) {
        const struct sf_view_group *group = &view->groups[i];
        int length = (int)strlen(group->name);

        for (int above = group->parent; above >= 0; above = view->groups[above].parent)
            if (view->groups[above].level == SF_VIEW_POD || view->groups[above].children.count > 1)
                length += (int)strlen("|- ");
        if (group->nodes.count && length > width)
            width = length;
    }
    return width + 1;
}

static void put_faults(const struct tree *tree)
{
    const struct sf_view *view = tree->view;
    int next = 0;

    for (int line = 0; next < view->fault_count && line < MOST_LINES; line++) {
        const char *detail = view->faults[next].detail;

        paint(tree, YELLOW, "fault: ", 0);
        next = sf_view_fault_nodes(view, next, tree->text);
        sf_text_printf(tree->text, ": %s\n", detail);
    }
    if (next < view->fault_count) {
        paint(tree, YELLOW, "fault: ", 0);
        sf_text_printf(tree->text, "and %d more; --json and --html list them all\n",
                       view->fault_count - next);
    }
}

static bool is_unpublished(const struct sf_view_node *node)
{
    return node->unpublished;
}

static void put_unpublished(const struct tree *tree)
{
    struct sf_text nodes = {0};

    sf_view_hostlist(tree->view, NULL, is_unpublished, &nodes);
    if (nodes.length) {
        paint(tree, YELLOW, "unpublished: ", 0);
        sf_text_printf(tree->text, "%s: no job with a request runs there; see sfabric doctor\n",
                       nodes.data);
    }
    sf_text_free(&nodes);
}

static void put_reasons(const struct tree *tree)
{
    const struct sf_view *view = tree->view;
    const char *said[MOST_LINES];
    int lines = 0;

    for (int i = 0; i < view->node_count; i++) {
        const char *why = view->nodes[i].why_not;
        struct sf_view_set nodes = {0};
        int line = 0;

        while (line < lines && said[line] != why)
            line++;
        if (!why || line < lines)
            continue;
        if (lines == MOST_LINES) {
            sf_text_puts(tree->text, "not able: and more; --json and --html give every reason\n");
            return;
        }
        said[lines++] = why;
        for (int k = i; k < view->node_count; k++)
            if (view->nodes[k].why_not == why && SF_APPEND(nodes.items, nodes.count))
                nodes.items[nodes.count - 1] = k;
        sf_text_puts(tree->text, "not able: ");
        sf_view_hostlist(view, &nodes, NULL, tree->text);
        sf_text_printf(tree->text, ": %s\n", why);
        free(nodes.items);
    }
}

void sf_render_tree(const struct sf_view *view, bool colour, struct sf_text *text)
{
    struct tree tree = {view, colour, name_width(view), text};
    struct sf_text notes = {0};

    sf_text_printf(text, "%-*s", tree.width, "NAME");
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (is_shown(view, column))
            sf_text_printf(text, " %s", columns[column].head);
    sf_text_puts(text, "  NODELIST\n");
    for (int i = 0; i < view->roots.count; i++)
        put_root(&tree, &view->groups[view->roots.items[i]]);

    tree.text = &notes;
    put_faults(&tree);
    put_unpublished(&tree);
    if (view->request) {
        put_reasons(&tree);
        sf_view_describe_request(view, &notes);
        sf_text_puts(&notes, "\n");
    }
    if (notes.length)
        sf_text_printf(text, "\n%s", notes.data);
    text->failed |= notes.failed;
    sf_text_free(&notes);
}
