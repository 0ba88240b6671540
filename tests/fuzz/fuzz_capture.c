/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What --root reads. The input, split at form feeds, fills the files of a tree in ./capture. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/fuzz/facts.h"
#include "tools/sfabric/probe/probe.h"

#define DEVICE "sys/class/infiniband/d/"
#define GPU "sys/bus/pci/devices/0000:13:00.0/"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void write_file(const char *name, const uint8_t *data, size_t size)
{
    char path[128];
    FILE *file;

    snprintf(path, sizeof(path), "capture/%s", name);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    remove(path); /* some file systems flush a file that is written over */
    if (!(file = fopen(path, "w")) || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const files[] = {
        "nvml.json",
        "interfaces.json",
        "gres.conf",
        "proc/sys/kernel/hostname",
        DEVICE "ports/1/state",
        DEVICE "ports/1/rate",
        DEVICE "ports/1/link_layer",
        DEVICE "ports/1/gids/0",
        DEVICE "ports/1/pkeys/0",
        DEVICE "device/uevent",
        GPU "class",
        GPU "vendor",
    };
    static struct sf_facts facts;
    const uint8_t *end = data + size;
    struct sf_error error;

    /* An Include line would lead out of the tree, to whatever file the fuzzer names. */
    for (const uint8_t *at = data; at + 7 <= end; at++)
        if (strncasecmp((const char *)at, "include", 7) == 0)
            return -1;
    for (size_t i = 0; i < SF_COUNT(files); i++) {
        const uint8_t *stop = memchr(data, '\f', end - data);

        write_file(files[i], data, (stop ? stop : end) - data);
        data = stop ? stop + 1 : end;
    }
    if (sf_probe(&facts, &(struct sf_probe_source){.root = "capture"}, NULL, &error) == 0)
        check_facts(&facts);
    return 0;
}
