/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <stdio.h>
#include <string.h>

#include "plugin/core/util/array.h"
#include "tools/sfabric/render/render.h"

#define MOST_LINES 12 /* of faults, or of reasons, before they are summed up */

#define PLAIN "\033[0m"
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
    const struct sf_overview *overview;
    bool colour;
    int width; /* of the first column */
    struct sf_text *text;
};

static void paint(const struct tree *tree, const char *colour, const char *string, int width)
{
    if (tree->colour && colour)
        sf_text_printf(tree->text, "%s%*s" PLAIN, colour, width, string);
    else
        sf_text_printf(tree->text, "%*s", width, string);
}

static bool is_shown(const struct sf_overview *overview, int column)
{
    return (overview->live || !columns[column].live) &&
           (overview->request || !columns[column].request);
}

static void put_counts(const struct tree *tree, const struct sf_overview_group *group)
{
    const int counts[COLUMN_COUNT] = {
        [COLUMN_NODES] = group->nodes.count,
        [COLUMN_FREE] = group->states[SF_OVERVIEW_FREE],
        [COLUMN_BUSY] = group->states[SF_OVERVIEW_BUSY] + group->states[SF_OVERVIEW_MIXED],
        [COLUMN_DOWN] = group->states[SF_OVERVIEW_DOWN],
        [COLUMN_DEGRADED] = group->degraded,
        [COLUMN_ABLE] = group->able,
        [COLUMN_READY] = group->ready,
    };

    for (int column = 0; column < COLUMN_COUNT; column++) {
        char cell[16] = "-";

        if (!is_shown(tree->overview, column))
            continue;
        if (group->level != SF_OVERVIEW_STORAGE || column == COLUMN_NODES)
            snprintf(cell, sizeof(cell), "%d", counts[column]);
        paint(tree, counts[column] ? columns[column].colour : NULL, cell,
              (int)strlen(columns[column].head) + 1);
    }
}

static void put_row(const struct tree *tree, const struct sf_overview_group *group,
                    const char *branch)
{
    char label[2 * SF_NAME_SIZE];

    snprintf(label, sizeof(label), "%s%s", branch, group->name);
    paint(tree, group->parent < 0 ? BOLD : NULL, label, -tree->width);
    put_counts(tree, group);
    if (group->level != SF_OVERVIEW_POD)
        sf_text_puts(tree->text, "  ");
    if (group->level == SF_OVERVIEW_FABRIC || group->level == SF_OVERVIEW_STORAGE)
        sf_overview_describe_fabric(group, tree->text);
    else if (group->level != SF_OVERVIEW_POD)
        sf_overview_hostlist(tree->overview, &group->nodes, NULL, tree->text);
    if (group->level == SF_OVERVIEW_DOMAIN)
        sf_text_puts(tree->text, " (NVLink domain)");
    sf_text_puts(tree->text, "\n");
}

static void put_units(const struct tree *tree, const struct sf_overview_group *pod,
                      const char *indent)
{
    for (int i = 0; i < pod->children.count; i++) {
        char branch[16];

        snprintf(branch, sizeof(branch), "%s%s", indent,
                 i + 1 < pod->children.count ? "|- " : "`- ");
        put_row(tree, &tree->overview->groups[pod->children.items[i]], branch);
    }
}

/* A fabric's only pod would repeat its line. */
static void put_root(const struct tree *tree, const struct sf_overview_group *root)
{
    put_row(tree, root, "");
    for (int i = 0; i < root->children.count; i++) {
        const struct sf_overview_group *pod = &tree->overview->groups[root->children.items[i]];

        if (root->children.count == 1) {
            put_units(tree, pod, "");
        } else if (i + 1 < root->children.count) {
            put_row(tree, pod, "|- ");
            put_units(tree, pod, "|  ");
        } else {
            put_row(tree, pod, "`- ");
            put_units(tree, pod, "   ");
        }
    }
}

static int name_width(const struct sf_overview *overview)
{
    int width = (int)strlen("NAME");

    for (int i = 0; i < overview->group_count; i++) {
        const struct sf_overview_group *group = &overview->groups[i];
        int length = (int)strlen(group->name);

        for (int above = group->parent; above >= 0; above = overview->groups[above].parent)
            if (overview->groups[above].level == SF_OVERVIEW_POD ||
                overview->groups[above].children.count > 1)
                length += (int)strlen("|- ");
        if (group->nodes.count && length > width)
            width = length;
    }
    return width + 1;
}

static void put_faults(const struct tree *tree)
{
    const struct sf_overview *overview = tree->overview;
    int next = 0;

    for (int line = 0; next < overview->fault_count && line < MOST_LINES; line++) {
        const char *detail = overview->faults[next].detail;

        paint(tree, YELLOW, "fault: ", 0);
        next = sf_overview_fault_nodes(overview, next, tree->text);
        sf_text_printf(tree->text, ": %s\n", detail);
    }
    if (next < overview->fault_count) {
        paint(tree, YELLOW, "fault: ", 0);
        sf_text_printf(tree->text, "and %d more; --json and --html list them all\n",
                       overview->fault_count - next);
    }
}

static bool is_unpublished(const struct sf_overview_node *node)
{
    return node->unpublished;
}

static void put_unpublished(const struct tree *tree)
{
    struct sf_text nodes = {0};

    sf_overview_hostlist(tree->overview, NULL, is_unpublished, &nodes);
    if (nodes.length) {
        paint(tree, YELLOW, "unpublished: ", 0);
        sf_text_printf(tree->text, "%s: no job with a request runs there; see sfabric doctor\n",
                       nodes.data);
    }
    sf_text_free(&nodes);
}

static void put_reasons(const struct tree *tree)
{
    const struct sf_overview *overview = tree->overview;
    const char *printed[MOST_LINES];
    int lines = 0;

    for (int i = 0; i < overview->node_count; i++) {
        const char *why = overview->nodes[i].why_not;
        struct sf_overview_set nodes = {0};
        int line = 0;

        while (line < lines && printed[line] != why)
            line++;
        if (!why || line < lines)
            continue;
        if (lines == MOST_LINES) {
            sf_text_puts(tree->text, "not able: and more; --json and --html give every reason\n");
            return;
        }
        printed[lines++] = why;
        for (int k = i; k < overview->node_count; k++)
            if (overview->nodes[k].why_not == why && SF_APPEND(nodes.items, nodes.count))
                nodes.items[nodes.count - 1] = k;
        sf_text_puts(tree->text, "not able: ");
        sf_overview_hostlist(overview, &nodes, NULL, tree->text);
        sf_text_printf(tree->text, ": %s\n", why);
        free(nodes.items);
    }
}

void sf_render_tree(const struct sf_overview *overview, bool colour, struct sf_text *text)
{
    struct tree tree = {overview, colour, name_width(overview), text};
    struct sf_text notes = {0};

    sf_text_printf(text, "%-*s", tree.width, "NAME");
    for (int column = 0; column < COLUMN_COUNT; column++)
        if (is_shown(overview, column))
            sf_text_printf(text, " %s", columns[column].head);
    sf_text_puts(text, "  NODELIST\n");
    for (int i = 0; i < overview->roots.count; i++)
        put_root(&tree, &overview->groups[overview->roots.items[i]]);

    tree.text = &notes;
    put_faults(&tree);
    put_unpublished(&tree);
    if (overview->request) {
        put_reasons(&tree);
        sf_overview_describe_request(overview, &notes);
        sf_text_puts(&notes, "\n");
    }
    if (notes.length)
        sf_text_printf(text, "\n%s", notes.data);
    text->failed |= notes.failed;
    sf_text_free(&notes);
}
