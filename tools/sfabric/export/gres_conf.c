/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/export/gres_conf.h"

#include <ctype.h>
#include <string.h>

/* As AutoDetect spells it: "NVIDIA H100 80GB HBM3" is nvidia_h100_80gb_hbm3. */
static void type_of(const struct sf_gpu *gpu, const char *given, char type[SF_NAME_SIZE])
{
    if (given) {
        sf_text_copy(type, SF_NAME_SIZE, given);
        return;
    }
    sf_text_copy(type, SF_NAME_SIZE, *gpu->name ? gpu->name : "nvidia");
    for (char *p = type; *p; p++) {
        if (isalnum((unsigned char)*p))
            *p = (char)tolower((unsigned char)*p);
        else if (*p != '-')
            *p = '_';
    }
}

static void write_summary(const struct sf_facts *facts, const char *given, struct sf_text *text)
{
    char types[SF_MAX_GPUS][SF_NAME_SIZE];
    const char *before = "Gres=";

    for (int i = 0; i < facts->gpu_count; i++)
        type_of(&facts->gpus[i], given, types[i]);
    sf_text_puts(text,
                 "# From sfabric export. Slurm ignores Links= on a line without a Type= that\n"
                 "# the node has in slurm.conf too: ");
    for (int i = 0; i < facts->gpu_count; i++) {
        bool listed = false;
        int count = 0;

        for (int j = 0; j < facts->gpu_count; j++) {
            if (strcmp(types[i], types[j]) != 0)
                continue;
            count++;
            if (j < i)
                listed = true;
        }
        if (!listed)
            sf_text_printf(text, "%sgpu:%s:%d", before, types[i], count);
        before = ",";
    }
    sf_text_puts(text, "\n");
}

/* A GPU's entry for itself is -1. */
static void write_links(const struct sf_facts *facts, int gpu, struct sf_text *text)
{
    const char *before = " Links=";

    for (int peer = 0; peer < facts->gpu_count; peer++) {
        sf_text_printf(text, "%s%d", before, peer == gpu ? -1 : facts->gpus[gpu].links[peer]);
        before = ",";
    }
}

int sf_gres_conf_write(const struct sf_facts *facts, const char *node, const char *type,
                       struct sf_text *text, struct sf_text *warnings, struct sf_error *error)
{
    bool minors = true;

    if (!facts->gpu_count && facts->gpus_known)
        return sf_fail(error, "this node has no GPU");
    if (!facts->gpu_count)
        return sf_fail(error, "the capture does not show any GPU");
    for (int i = 0; i < facts->gpu_count; i++) {
        if (facts->gpus[i].mig)
            return sf_fail(error,
                           "GPU %d is in MIG mode, and only Slurm's AutoDetect=nvml can "
                           "list its instances",
                           i);
        minors &= facts->gpus[i].minor >= 0;
    }
    if (!minors)
        sf_text_puts(warnings, "the device numbers are unknown, so /dev/nvidiaN is taken to be in "
                               "PCI order; check with `nvidia-smi -q`, or export on the node\n");
    if (!facts->nvlink_known)
        sf_text_printf(warnings, "the NVLinks are unknown, so Links= is left out%s%s\n",
                       *facts->nvml_error ? ": " : "", facts->nvml_error);
    write_summary(facts, type, text);
    /* Slurm numbers GPUs by their lines, so PCI order makes its numbers those of NVML and CUDA. */
    for (int i = 0; i < facts->gpu_count; i++) {
        const struct sf_gpu *gpu = &facts->gpus[i];
        char name[SF_NAME_SIZE];

        type_of(gpu, type, name);
        if (*node)
            sf_text_printf(text, "NodeName=%s ", node);
        sf_text_printf(text, "Name=gpu Type=%s File=/dev/nvidia%d", name, minors ? gpu->minor : i);
        if (facts->nvlink_known)
            write_links(facts, i, text);
        sf_text_puts(text, "\n");
    }
    return 0;
}
