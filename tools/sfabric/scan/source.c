/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/sfabric/scan/source.h"

#include <string.h>

#include "tools/sfabric/scan/dump.h"
#include "tools/sfabric/scan/import.h"

/* Files that are easily taken for a dump. */
static const char *recognise(const char *line)
{
    static const struct {
        const char *mark;
        const char *what;
    } others[] = {
        {"\"fabrics\":", "a map, which `show --map` and `export --map` read"},
        {"==(", "the output of iblinkinfo"},
        {"CA type:", "the output of ibstat, which `probe --from` reads"},
        {" : 0x", "a list of devices without their links (ibnetdiscover -l, ibhosts)"},
        {"- topology:", "a topology.yaml; save `scontrol show topology` instead"},
        {"iberror:", "the message of an ibnetdiscover that failed"},
        {"ibwarn:", "the message of an ibnetdiscover that failed"},
    };

    for (size_t i = 0; i < SF_COUNT(others); i++)
        if (strstr(line, others[i].mark))
            return others[i].what;
    return NULL;
}

static int read_lines(struct sf_lines *lines, struct sf_dump *dump, struct sf_import *import,
                      struct sf_error *error)
{
    const char *other = NULL;
    int first = 0;
    char *line;
    int rc;

    while ((rc = sf_lines_next(lines, &line, error)) > 0) {
        if (!*line || *line == '#')
            continue;
        if (!first)
            first = lines->number;
        rc = sf_dump_line(dump, line, error);
        if (rc == 0)
            rc = sf_import_line(import, line, error);
        if (rc < 0)
            return -1;
        if (rc == 0 && !other && !dump->began && !import->began)
            other = recognise(line);
    }
    if (rc < 0)
        return -1;
    if (sf_dump_finish(dump, error) < 0)
        return -1;
    if (dump->began || import->began)
        return sf_import_finish(import, error);
    if (!first)
        return sf_fail(error, "%s:1: it is empty%s", lines->path,
                       lines->number ? " but for comments and blank lines" : "");
    sf_error_set(error, "%s:%d: not an ibnetdiscover dump, a Slurm topology or a list of GUIDs",
                 lines->path, first);
    if (other)
        return sf_fail(error, "%s; it looks like %s", error->text, other);
    return -1;
}

int sf_source_read(struct sf_graph *graph, struct sf_host_index *host_index, const char *path,
                   struct sf_error *error)
{
    struct sf_lines lines;
    struct sf_dump dump = {.graph = graph, .lines = &lines};
    struct sf_import import = {.graph = graph,
                               .host_index = host_index,
                               .lines = &lines,
                               .first_switch = graph->switch_count};
    int rc = sf_lines_open(&lines, path, error);

    if (rc == 0)
        rc = read_lines(&lines, &dump, &import, error);
    sf_import_free(&import);
    sf_lines_close(&lines);
    return rc;
}
