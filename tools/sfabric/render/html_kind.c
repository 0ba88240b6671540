/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The drawing of one kind of node. */
#include <string.h>

#include "plugin/core/util/gpu_set.h"
#include "tools/sfabric/render/html.h"

/* In pixels. */
#define GPU_WIDTH 48
#define GPU_PITCH 55
#define GPU_HEIGHT 28
#define ARC_RISE 11 /* for each GPU that a link spans */
#define SWITCH_HEIGHT 20
#define STEM 14

static int centre(int gpu)
{
    return 1 + gpu * GPU_PITCH + GPU_WIDTH / 2;
}

static bool is_all_to_all(const struct sf_gpu_layout *gpus)
{
    return gpus->count > 1 && sf_gpu_set_joined(gpus->peers, sf_gpu_set_first(gpus->count), true);
}

static int widest_link(const struct sf_gpu_layout *gpus)
{
    int widest = 0;

    for (int from = 0; from < gpus->count; from++)
        for (int to = from + widest + 1; to < gpus->count; to++)
            if (gpus->peers[from] >> to & 1)
                widest = to - from;
    return widest;
}

static void draw_switch(const struct sf_overview_kind *kind, int width, struct sf_text *page)
{
    for (int gpu = 0; gpu < kind->gpus.count; gpu++)
        sf_text_printf(page, "<path d=\"M%d %dv%d\"/>", centre(gpu), 1 + SWITCH_HEIGHT, STEM);
    sf_text_printf(page,
                   "<rect class=\"switch\" x=\"1\" y=\"1\" width=\"%d\" height=\"%d\" rx=\"4\"/>"
                   "<text x=\"%d\" y=\"15\">%s</text>",
                   width - 2, SWITCH_HEIGHT, width / 2,
                   kind->in_domain ? "NVLink domain" : "NVLink, all to all");
}

static void draw_links(const struct sf_gpu_layout *gpus, int top, struct sf_text *page)
{
    for (int from = 0; from < gpus->count; from++)
        for (int to = from + 1; to < gpus->count; to++)
            if (gpus->peers[from] >> to & 1)
                sf_text_printf(page, "<path d=\"M%d %dA%d %d 0 0 1 %d %d\"/>", centre(from), top,
                               (to - from) * GPU_PITCH / 2, (to - from) * ARC_RISE, centre(to),
                               top);
}

static void draw_gpus(const struct sf_overview_kind *kind, struct sf_text *page)
{
    const struct sf_gpu_layout *gpus = &kind->gpus;
    bool as_switch = gpus->count > 2 && is_all_to_all(gpus);
    int top = 1 + SWITCH_HEIGHT + STEM;

    if (!as_switch)
        top = 2 + widest_link(gpus) * ARC_RISE;

    int width = (gpus->count - 1) * GPU_PITCH + GPU_WIDTH + 2;
    int height = top + GPU_HEIGHT + 1;

    sf_text_printf(page,
                   "<svg role=\"img\" aria-label=\"GPUs and NVLinks\" width=\"%d\" height=\"%d\" "
                   "viewBox=\"0 0 %d %d\">",
                   width, height, width, height);
    if (as_switch)
        draw_switch(kind, width, page);
    else
        draw_links(gpus, top, page);
    for (int gpu = 0; gpu < gpus->count; gpu++)
        sf_text_printf(page,
                       "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"4\"/>"
                       "<text x=\"%d\" y=\"%d\">GPU %d</text>",
                       1 + gpu * GPU_PITCH, top, GPU_WIDTH, GPU_HEIGHT, centre(gpu), top + 18, gpu);
    sf_text_puts(page, "</svg>\n");
}

static void describe_gpus(const struct sf_gpu_layout *gpus, struct sf_text *page)
{
    uint32_t groups[SF_MAX_GPUS];
    int count = sf_gpu_layout_groups(gpus, groups);

    sf_text_printf(page, "<p>%d GPU%s", gpus->count, sf_plural(gpus->count));
    if (gpus->memory_mib)
        sf_text_printf(page, " of %d GiB", (gpus->memory_mib + 512) / 1024);
    if (count == gpus->count) {
        sf_text_puts(page, ", no NVLink between them</p>");
        return;
    }
    sf_text_puts(page, ", NVLink");
    if (gpus->nvlink_gen)
        sf_text_printf(page, " %d", gpus->nvlink_gen);
    if (count > 1)
        sf_text_printf(page, " in %d groups", count);
    else if (!is_all_to_all(gpus))
        sf_text_puts(page, " mesh");
    if (gpus->nvlink_mbps && gpus->nvlinks[0])
        sf_text_printf(page, ", %d x %d GB/s a GPU", gpus->nvlinks[0],
                       (gpus->nvlink_mbps + 500) / 1000);
    sf_text_puts(page, "</p>");
}

static bool are_alike(const struct sf_overview_port *a, const struct sf_overview_port *b)
{
    return strcmp(a->role, b->role) == 0 && a->layer == b->layer && a->gbps == b->gbps;
}

/* Draws the ports that are like `first`, unless an earlier one was. */
static void draw_ports_like(const struct sf_overview_kind *kind,
                            const struct sf_overview_port *first, struct sf_text *page)
{
    const struct sf_overview_port *end = kind->ports + kind->port_count;
    bool compute = strcmp(first->role, "compute") == 0;
    int count = 0;

    for (const struct sf_overview_port *port = kind->ports; port < end; port++) {
        if (!are_alike(port, first))
            continue;
        if (port < first)
            return;
        count++;
    }
    sf_text_printf(page, "<p>%d %s %s%s", count, first->role, compute ? "rail" : "port",
                   sf_plural(count));
    sf_text_printf(page, "<small>%s", sf_layer_name(first->layer));
    if (first->gbps)
        sf_text_printf(page, ", %d Gb/s", first->gbps);
    if (compute && kind->gdr)
        sf_text_puts(page, ", GPUDirect RDMA");
    sf_text_puts(page, "</small></p><div class=\"row ports\">");
    for (const struct sf_overview_port *port = first; port < end; port++) {
        if (are_alike(port, first)) {
            sf_text_printf(page, "<span class=\"node %s\">", port->role);
            sf_html_escape(page, port->name);
            sf_text_puts(page, "</span>");
        }
    }
    sf_text_puts(page, "</div>\n");
}

void sf_html_kind(const struct sf_overview *overview, const struct sf_overview_kind *kind,
                  struct sf_text *page)
{
    struct sf_text text = {0};

    sf_text_printf(page, "<section class=\"card kind\" id=\"kind%d\"><h4>",
                   (int)(kind - overview->kinds));
    sf_text_printf(page, "%d node%s<small>", kind->nodes.count, sf_plural(kind->nodes.count));
    if (kind->gres)
        sf_html_escape(page, kind->gres);
    sf_text_puts(page, "</small></h4><p class=\"soft\">");
    sf_overview_hostlist(overview, &kind->nodes, NULL, &text);
    sf_html_flush(page, &text);
    sf_text_puts(page, "</p>\n");
    if (kind->gpus.count) {
        describe_gpus(&kind->gpus, page);
        draw_gpus(kind, page);
    } else if (overview->live) {
        sf_text_puts(page, "<p class=\"soft\">No GPU</p>");
    }
    for (int i = 0; i < kind->port_count; i++)
        draw_ports_like(kind, &kind->ports[i], page);
    if (!kind->port_count)
        sf_text_puts(page, "<p class=\"soft\">No RDMA port</p>");
    sf_text_puts(page, "</section>\n");
}
