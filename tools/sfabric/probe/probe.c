/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/probe/probe.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "plugin/core/util/file.h"
#include "tools/sfabric/probe/capture.h"
#include "tools/sfabric/probe/gres.h"
#include "tools/sfabric/probe/port_roles.h"
#include "tools/sfabric/probe/sources.h"
#include "tools/sfabric/util/site.h"

#define MAX_FILE_SIZE (16 << 20)

int sf_probe_source_parse(struct sf_probe_source *source, const struct sf_args *args,
                          struct sf_error *error)
{
    const char *path;

    *source = (struct sf_probe_source){.root = sf_args_get(args, "root"), .from = source->paths};
    for (int i = 0; (path = sf_args_nth(args, "from", i)); i++) {
        if (source->from_count == SF_PROBE_MAX_FROM)
            return sf_fail(error, "--from is given more than %d times", SF_PROBE_MAX_FROM);
        if (!sf_capture_is_archive(path))
            source->paths[source->from_count++] = path;
        else if (source->root)
            return sf_fail(error, "%s: only one captured tree can be read at a time", path);
        else
            source->root = path;
    }
    if (source->root && !*source->root)
        return sf_fail(error, "--root needs a directory");
    if (source->root && sf_capture_is_archive(source->root) &&
        !(source->root = sf_capture_unpack(source->root, error)))
        return -1;
    return 0;
}

/* A capture need not hold the record. */
static int load_record(struct json_object **record, const char *root, const char *name,
                       struct sf_error *error)
{
    char path[PATH_MAX];
    size_t length;

    if (!sf_sysfs_exists(root, "%s", name))
        return 0;
    snprintf(path, sizeof(path), "%s%s", root, name);

    char *text = sf_file_read_regular(path, MAX_FILE_SIZE, &length, error);

    *record = text ? sf_json_parse(text, length, path, "record", SF_RECORD_FORMAT, error) : NULL;
    free(text);
    return *record ? 0 : -1;
}

static int check_root(const char *root, struct sf_error *error)
{
    struct stat status;

    if (stat(root, &status) < 0)
        return sf_fail(error, "cannot read \"%s\": %s", root, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return sf_fail(
            error, "\"%s\" is not a directory or a tar archive; saved output goes to --from", root);
    if (!sf_sysfs_exists(root, "/sys"))
        return sf_fail(error,
                       "\"%s\" holds no sys/; --root takes the directory above it, with RDMA "
                       "devices in sys/class/infiniband/",
                       root);
    return 0;
}

static void measure_distances(struct sf_facts *facts, const char *root)
{
    struct sf_pci_path gpus[SF_MAX_GPUS];
    struct sf_pci_path port;

    for (int i = 0; i < facts->gpu_count; i++)
        sf_sysfs_pci_path(root, facts->gpus[i].pci, &gpus[i]);
    for (int i = 0; i < facts->port_count; i++) {
        sf_sysfs_pci_path(root, facts->ports[i].pci, &port);
        for (int gpu = 0; gpu < facts->gpu_count; gpu++)
            facts->ports[i].distance[gpu] = sf_pci_distance(&gpus[gpu], &port);
    }
}

static int number_gpus(struct sf_facts *facts, const char *root, struct sf_error *error)
{
    struct sf_gres gres;
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s" SF_RECORD_GRES, root);
    if (*root ? sf_gres_load(&gres, path, facts->host, error) < 0
              : sf_gres_load_site(&gres, facts->host, error) < 0)
        return -1;
    sf_gres_number(&gres, facts);
    return 0;
}

static int read_tree(struct sf_facts *facts, const char *root, bool quick, struct sf_error *error)
{
    struct json_object *nvml = *root ? NULL : sf_nvml_record();
    struct json_object *interfaces = *root ? NULL : sf_interfaces_record();
    int status = -1;

    if (!*root) {
        SF_COPY(facts->host, sf_site_node_name());
    } else if (check_root(root, error) < 0 || load_record(&nvml, root, SF_RECORD_NVML, error) < 0 ||
               load_record(&interfaces, root, SF_RECORD_INTERFACES, error) < 0) {
        goto out;
    } else {
        sf_sysfs_text(root, facts->host, sizeof(facts->host), "/proc/sys/kernel/hostname");
    }
    sf_interfaces_read(facts, root, interfaces);
    if (sf_gpus_read(facts, root, nvml, error) < 0 || sf_ports_read(facts, root, error) < 0 ||
        (facts->gpu_count && number_gpus(facts, root, error) < 0))
        goto out;
    measure_distances(facts, root);
    if (!quick)
        sf_topology_read_cores(facts, root);
    status = 0;
out:
    json_object_put(nvml);
    json_object_put(interfaces);
    return status;
}

int sf_probe(struct sf_facts *facts, const struct sf_probe_source *source,
             const struct sf_conf *conf, struct sf_error *error)
{
    const char *root = sf_probe_root(source);
    int status = 0;

    memset(facts, 0, sizeof(*facts));
    if (root)
        status = read_tree(facts, root, source->quick, error);
    for (int i = 0; i < source->from_count && status == 0; i++) {
        size_t length;
        char *text = sf_file_read(source->from[i], MAX_FILE_SIZE, &length, error);

        status = text ? sf_saved_read(facts, text, length, source->from[i], error) : -1;
        free(text);
    }
    if (status == 0)
        sf_port_roles_assign(facts, conf);
    return status;
}
