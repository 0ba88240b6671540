/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rules are those of _merge_gres in Slurm's gres.c and _merge_system_gres_conf in gres_gpu.c,
 * which are the same from 22.05 to 26.05.
 */
#include "tools/sfabric/probe/gres.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "plugin/core/util/tres.h"
#include "tools/sfabric/util/site.h"
#include "tools/sfabric/util/slurm_file.h"

struct gres_reading {
    struct sf_gres *gres;
    const char *node;
    bool has_own_line; /* which outranks a global or default one */
    char *node_gres;
};

static int minor_of(const char *file)
{
    int minor;

    if (strncmp(file, "nvidia", 6) != 0 || !sf_text_to_int(file + 6, 0, UINT16_MAX, &minor))
        return -1;
    return minor;
}

/* File= is a hostlist of paths. Only their last parts matter here, and those are host names. */
static int expand_files(struct sf_hostlist *names, char *files, struct sf_error *error)
{
    char *to = files;
    char *item = files;
    bool bracket = false;

    for (const char *from = files; *from; from++) {
        if (*from == '[' || *from == ']')
            bracket = *from == '[';
        if (*from == '/')
            to = item;
        else
            *to++ = *from;
        if (*from == ',' && !bracket)
            item = to;
    }
    *to = '\0';
    return sf_hostlist_expand(names, files, error);
}

static bool read_links(struct sf_gres_device *device, char *list)
{
    for (char *item; (item = strsep(&list, ","));) {
        int links = -1;

        if (device->link_count == SF_MAX_GPUS)
            return false;
        if (strcmp(item, "-1") != 0 && !sf_text_to_int(item, 0, 1023, &links))
            return false;
        device->links[device->link_count++] = links;
    }
    return true;
}

/* What all the devices of a line share. */
static void read_properties(struct sf_gres_device *device, const struct sf_slurm_line *line)
{
    char *type = sf_slurm_line_value(line, "Type");
    char *links = sf_slurm_line_value(line, "Links");

    *device = (struct sf_gres_device){.line = line->number};
    if (type)
        SF_COPY(device->type, type);
    if (links && !read_links(device, links))
        device->link_count = 0; /* as Slurm does, after logging it */
    free(type);
    free(links);
}

static int add_devices(struct sf_gres *gres, const struct sf_slurm_line *line,
                       struct sf_error *error)
{
    char *files = sf_slurm_line_value(line, "MultipleFiles");
    bool one_device = files != NULL; /* those are the files of one MIG device */
    struct sf_hostlist names = {0};
    struct sf_gres_device device;

    if (!files)
        files = sf_slurm_line_value(line, "File");
    if (!files)
        files = sf_slurm_line_value(line, "Files");
    if (!files)
        return 0;

    int status = expand_files(&names, files, error);

    if (status < 0)
        goto out;
    read_properties(&device, line);
    for (int i = 0; i < names.count; i++) {
        if (gres->count == SF_GRES_MAX_DEVICES) {
            status = sf_fail(error, "a node has more than %d GPU devices", SF_GRES_MAX_DEVICES);
            goto out;
        }
        device.minor = minor_of(names.names[i]);
        gres->devices[gres->count++] = device;
        if (one_device)
            break;
    }
out:
    if (status < 0)
        sf_error_set(error, "%s:%d: %s", line->path, line->number, error->text);
    sf_hostlist_free(&names);
    free(files);
    return status;
}

static enum sf_gres_detection parse_detection(const char *word)
{
    if (strcasecmp(word, "off") == 0)
        return SF_GRES_LISTED;
    if (strcasecmp(word, "nvidia") == 0)
        return SF_GRES_NVIDIA;
    return SF_GRES_NVML;
}

static int visit_gres(void *context, const struct sf_slurm_line *line, struct sf_error *error)
{
    struct gres_reading *reading = context;
    char *nodes = sf_slurm_line_value(line, "NodeName");

    if (nodes && !sf_hostlist_has(nodes, reading->node)) {
        free(nodes);
        return 0;
    }

    char *name = sf_slurm_line_value(line, "Name");
    char *detection = sf_slurm_line_value(line, "AutoDetect");
    int status = 0;

    if (name && strcasecmp(name, "gpu") == 0)
        status = add_devices(reading->gres, line, error);
    if (detection && (nodes || name || !reading->has_own_line)) {
        reading->has_own_line = nodes || name;
        reading->gres->detection = parse_detection(detection);
    }
    free(nodes);
    free(name);
    free(detection);
    return status;
}

int sf_gres_load(struct sf_gres *gres, const char *path, const char *node, struct sf_error *error)
{
    gres->detection = SF_GRES_LISTED;
    gres->count = 0;
    if (access(path, F_OK) < 0)
        return 0;
    return sf_slurm_file_read(path, visit_gres, &(struct gres_reading){.gres = gres, .node = node},
                              error);
}

void sf_gres_order_types(struct sf_gres *gres, const char *node_gres)
{
    struct sf_tres_node_gpus gpus;
    int placed = 0;

    while (sf_tres_next_node_gpus(&node_gres, &gpus)) {
        if (!*gpus.type)
            continue;
        for (int i = placed; i < gres->count; i++) {
            struct sf_gres_device device = gres->devices[i];

            if (strcasecmp(device.type, gpus.type) != 0)
                continue;
            memmove(&gres->devices[placed + 1], &gres->devices[placed],
                    (i - placed) * sizeof(device));
            gres->devices[placed++] = device;
        }
    }
}

static int visit_node(void *context, const struct sf_slurm_line *line, struct sf_error *error)
{
    struct gres_reading *reading = context;
    char *nodes = sf_slurm_line_value(line, "NodeName");
    bool own = nodes && sf_hostlist_has(nodes, reading->node);
    bool is_default = nodes && strcasecmp(nodes, "DEFAULT") == 0;
    char *value = NULL;

    (void)error;
    if (own || (is_default && !reading->has_own_line))
        value = sf_slurm_line_value(line, "Gres");
    reading->has_own_line |= own;
    if (value) {
        free(reading->node_gres);
        reading->node_gres = value;
    }
    free(nodes);
    return 0;
}

int sf_gres_load_site(struct sf_gres *gres, const char *node, struct sf_error *error)
{
    const char *slurm_conf = sf_site_slurm_conf();
    struct gres_reading reading = {.node = node};
    char path[PATH_MAX] = "";
    bool mixed = false;

    if (slurm_conf)
        sf_slurm_file_locate(path, slurm_conf, SF_GRES_NAME);
    if (sf_gres_load(gres, path, node, error) < 0)
        return -1;
    for (int i = 1; i < gres->count; i++)
        mixed |= strcasecmp(gres->devices[i].type, gres->devices[0].type) != 0;
    if (!mixed)
        return 0;

    int status = sf_slurm_file_read(slurm_conf, visit_node, &reading, error);

    sf_gres_order_types(gres, reading.node_gres);
    free(reading.node_gres);
    return status;
}

/*
 * Finds each GPU among the listed files, or sets -1. One that no longer answers with its minor
 * takes a file that no other has, so that the rest keep their numbers. False if no GPU is listed.
 */
static bool find_positions(const struct sf_gres *gres, const struct sf_facts *facts, int *positions)
{
    bool taken[SF_GRES_MAX_DEVICES] = {0};
    bool listed = false;
    int spare = 0;

    for (int i = 0; i < facts->gpu_count; i++) {
        positions[i] = -1;
        if (facts->gpus[i].minor < 0)
            continue;
        for (int at = 0; at < gres->count; at++) {
            if (gres->devices[at].minor != facts->gpus[i].minor)
                continue;
            if (positions[i] < 0)
                positions[i] = at;
            taken[at] = true;
            listed = true;
        }
    }
    if (!listed)
        return false;
    for (int i = 0; i < facts->gpu_count; i++) {
        while (spare < gres->count && taken[spare])
            spare++;
        if (facts->gpus[i].minor < 0 && spare < gres->count)
            positions[i] = spare++;
    }
    return true;
}

void sf_gres_number(const struct sf_gres *gres, struct sf_facts *facts)
{
    int positions[SF_MAX_GPUS];
    bool listed = find_positions(gres, facts, positions);
    bool by_minor = gres->detection == SF_GRES_NVIDIA;

    for (int i = 0; i < facts->gpu_count; i++)
        by_minor &= facts->gpus[i].minor >= 0;
    for (int i = 0; i < facts->gpu_count; i++) {
        struct sf_gpu *gpu = &facts->gpus[i];

        if (listed && (gres->detection == SF_GRES_LISTED || positions[i] < 0)) {
            gpu->gres_index = positions[i];
            continue;
        }
        gpu->gres_index = 0;
        for (int j = 0; j < facts->gpu_count; j++) {
            const struct sf_gpu *other = &facts->gpus[j];

            if (listed && positions[j] < 0)
                continue;
            if (by_minor && other->minor < gpu->minor)
                gpu->gres_index++;
            else if (!by_minor && j < i)
                gpu->gres_index += MAX(other->mig_devices, 1);
        }
    }
}

void sf_gres_format(const struct sf_gres *gres, struct sf_text *text)
{
    static const char *const words[] = {"off", "nvml", "nvidia"};

    sf_text_printf(text, "AutoDetect=%s\n", words[gres->detection]);
    for (int i = 0; i < gres->count; i++) {
        if (gres->devices[i].minor < 0)
            sf_text_printf(text, "Name=gpu File=/dev/other%d\n", i);
        else
            sf_text_printf(text, "Name=gpu File=/dev/nvidia%d\n", gres->devices[i].minor);
    }
}
