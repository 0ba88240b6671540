/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/scan/report.h"

#include <stdlib.h>
#include <string.h>

static void describe_fabric(const struct sf_map *map, int index, struct sf_text *text)
{
    const struct sf_map_fabric *fabric = &map->fabrics[index];
    int nodes = 0;
    int units = 0;

    for (int i = 0; i < map->unit_count; i++) {
        if (map->units[i].fabric != index)
            continue;
        units++;
        nodes += map->units[i].node_count;
    }
    sf_text_printf(text, "%s: %s %s, %s; %d node%s in %d unit%s", fabric->name,
                   fabric->compute ? "compute" : "storage", sf_layer_name(fabric->layer),
                   sf_reach_key(fabric->reach), nodes, sf_plural(nodes), units, sf_plural(units));
    if (fabric->switches)
        sf_text_printf(text, ", %d switch%s", fabric->switches, fabric->switches == 1 ? "" : "es");
    if (fabric->rails)
        sf_text_printf(text, ", %d %srail%s", fabric->rails,
                       fabric->isolated_rails ? "isolated " : "", sf_plural(fabric->rails));
    if (fabric->gbps)
        sf_text_printf(text, " of %d Gb/s", fabric->gbps);
    sf_text_puts(text, "\n");
}

static void describe_unit(const struct sf_map *map, const struct sf_map_unit *unit,
                          struct sf_text *text)
{
    const char **names = calloc((size_t)unit->node_count + 1, sizeof(*names));

    if (!names) {
        text->failed = true;
        return;
    }
    for (int i = 0; i < unit->node_count; i++)
        names[i] = map->nodes[unit->nodes[i]].name;
    sf_text_printf(text, "  %-6s %-6s %4d  ", unit->pod, unit->name, unit->node_count);
    sf_hostlist_format(text, names, unit->node_count);
    sf_text_puts(text, "\n");
    free(names);
}

void sf_report_text(const struct sf_map *map, struct sf_text *text)
{
    for (int i = 0; i < map->fabric_count; i++) {
        describe_fabric(map, i, text);
        if (!map->fabrics[i].compute)
            continue;
        for (int j = 0; j < map->unit_count; j++)
            if (map->units[j].fabric == i)
                describe_unit(map, &map->units[j], text);
    }
    if (map->fault_count)
        sf_text_printf(text, "%d fault%s:\n", map->fault_count, sf_plural(map->fault_count));
    for (int i = 0; i < map->fault_count; i++)
        sf_text_printf(text, "  %s %s: %s\n", map->nodes[map->faults[i].node].name,
                       map->faults[i].kind, map->faults[i].detail);
}

/* Appends the first `length` bytes as a JSON string that is safe to print. */
static void put_string(const char *string, size_t length, struct sf_text *text)
{
    char *copy = strndup(string, length);

    if (!copy) {
        text->failed = true;
        return;
    }
    sf_text_sanitize(copy, false);
    sf_map_format_string(copy, text);
    free(copy);
}

static void put_warnings(const char *lines, struct sf_text *text)
{
    const char *comma = "";

    while (*lines) {
        size_t length = strcspn(lines, "\n");

        sf_text_printf(text, "%s\n    ", comma);
        put_string(lines, length, text);
        lines += length + strspn(lines + length, "\n");
        comma = ",";
    }
}

void sf_report_json(const struct sf_map *map, const struct sf_scan *scan, const char *saved,
                    struct sf_text *text)
{
    const struct sf_scan_totals *seen = &scan->totals;

    sf_text_puts(text, "{\n");
    sf_map_format_members(map, text);
    sf_text_printf(text,
                   ",\n  \"seen\": {\"subnets\": %d, \"switches\": %d, \"links\": %d, "
                   "\"ports\": %d, \"aggregation_nodes\": %d, \"unnamed_ports\": %d, "
                   "\"hosts\": %d},\n  \"warnings\": [",
                   seen->subnets, seen->switches, seen->links, seen->ports, seen->aggregation_nodes,
                   seen->unnamed_ports, seen->hosts);
    put_warnings(sf_text_get(&scan->warnings), text);
    sf_text_puts(text, "\n  ],\n  \"saved\": ");
    if (saved)
        put_string(saved, strlen(saved), text);
    else
        sf_text_puts(text, "null");
    sf_text_puts(text, "\n}\n");
}
