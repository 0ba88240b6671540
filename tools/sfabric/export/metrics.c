/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/export/metrics.h"

#include <inttypes.h>

#include "tools/sfabric/check/input.h"

static void head(const char *name, const char *type, const char *help)
{
    printf("# HELP sfabric_%s %s\n# TYPE sfabric_%s %s\n", name, help, name, type);
}

/* Prints a sample's name and its first label, and leaves the braces open. */
static void open_sample(const char *name, const char *label, const char *value)
{
    printf("sfabric_%s{%s=\"", name, label);
    for (; *value; value++) {
        if (*value == '\n')
            fputs("\\n", stdout);
        else if (*value == '"' || *value == '\\')
            printf("\\%c", *value);
        else
            putchar(*value);
    }
    putchar('"');
}

static void gauge(const char *name, const char *help, int value)
{
    head(name, "gauge", help);
    printf("sfabric_%s %d\n", name, value);
}

static void print_ports(const struct sf_check_input *input)
{
    const struct sf_facts *facts = &input->hardware.facts;
    const struct sf_host *host = &input->hardware.host;

    gauge("rails", "Compute ports that are healthy.", input->plan.rail_count);
    gauge("rails_expected", "Compute ports, healthy or not.",
          __builtin_popcountll(input->plan.needed));
    head("port_up", "gauge", "Whether an RDMA port is active.");
    for (int i = 0; i < facts->port_count; i++) {
        open_sample("port_up", "port", facts->ports[i].name);
        printf(",link_layer=\"%s\",rail=\"%s\"} %d\n", sf_layer_key(facts->ports[i].layer),
               input->plan.needed & sf_bit(i) ? "true" : "false", sf_port_is_up(&facts->ports[i]));
    }
    head("port_rate_bytes_per_second", "gauge", "The line rate of an active port.");
    for (int i = 0; i < facts->port_count; i++) {
        if (!sf_port_is_up(&facts->ports[i]) || !facts->ports[i].gbps)
            continue;
        open_sample("port_rate_bytes_per_second", "port", facts->ports[i].name);
        printf("} %lld\n", facts->ports[i].gbps * 125000000LL);
    }
    head("port_errors_total", "counter", "A rail's link error counters.");
    for (int i = 0; i < facts->port_count; i++) {
        if (!(host->counted & sf_bit(i)))
            continue;
        for (int c = 0; c < SF_HOST_COUNTERS; c++) {
            open_sample("port_errors_total", "port", facts->ports[i].name);
            printf(",counter=\"%s\"} %" PRIu64 "\n", sf_host_counter_names[c],
                   host->counters[i][c]);
        }
    }
}

static void print_gpus(const struct sf_facts *facts)
{
    gauge("gpus", "GPUs on the node.", facts->gpu_count);
    if (facts->gdr != SF_GDR_UNKNOWN)
        gauge("gpudirect", "Whether GPUDirect RDMA has peermem or dma-buf.",
              facts->gdr != SF_GDR_NONE);
    head("gpu_nvlinks", "gauge", "A GPU's active NVLinks.");
    if (!facts->nvlink_known)
        return;
    for (int i = 0; i < facts->gpu_count; i++) {
        open_sample("gpu_nvlinks", "pci", facts->gpus[i].pci);
        printf(",gpu=\"%d\"} %d\n", i, facts->gpus[i].nvlinks);
    }
}

static void print_findings(const struct sf_findings *findings)
{
    gauge("healthy", "Whether the node has no finding of severity error.", !findings->errors);
    head("findings", "gauge", "Warnings and errors of sfabric check, by id.");
    for (int id = 0; id < SF_FINDING_KINDS; id++) {
        const struct sf_finding_kind *kind = &sf_finding_kinds[id];
        int count = 0;

        for (int i = 0; i < findings->count; i++)
            if (findings->items[i].kind == kind && findings->items[i].severity != SF_SEVERITY_NOTE)
                count++;
        if (count) {
            open_sample("findings", "id", kind->id);
            printf(",severity=\"%s\"} %d\n", sf_severity_key(kind->severity), count);
        }
    }
}

enum sf_exit sf_export_metrics(const struct sf_args *args)
{
    struct sf_error error;

    if (sf_args_has(args, "json"))
        return sf_command_fail(
            "metrics are Prometheus text; sfabric check --json has the findings");

    struct sf_check_input *input = sf_check_input_create(args, false, &error);

    if (!input)
        return sf_command_fail("%s", error.text);
    sf_check_input_check(input, SF_STAGE_NODE);
    print_findings(&input->findings);
    if (input->hardware.facts.ports_known)
        print_ports(input);
    if (input->hardware.facts.gpus_known)
        print_gpus(&input->hardware.facts);
    sf_check_input_destroy(input);
    /* A fault is what is being exported, not a failure to export. */
    return SF_EXIT_GOOD;
}
