/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether slurmctld answers. Its settings and its nodes are kept for the later checks. */
#include <stdio.h>
#include <string.h>

#include "plugin/core/util/child.h"
#include "tools/sfabric/doctor/doctor.h"

static int index_names(struct sf_doctor *doctor, struct sf_error *error)
{
    doctor->names = sf_intern_create();
    if (!doctor->names)
        return sf_fail_memory(error);
    for (uint32_t i = 0; i < doctor->nodes->record_count; i++) {
        const char *name = doctor->nodes->node_array[i].name;
        char hole[16];

        /* A hole in Slurm's table still takes its number. */
        if (!name || !*name) {
            snprintf(hole, sizeof(hole), "#%u", i);
            name = hole;
        }
        if (sf_intern_add(doctor->names, name, strlen(name)) != (int)i)
            return sf_fail(error, "cannot index the nodes");
    }
    return 0;
}

static int ask_controller(struct sf_doctor *doctor, struct sf_error *error)
{
    if (sf_slurm_conf_ask(&doctor->live, error) < 0)
        return -1;
    doctor->nodes = sf_site_nodes(error);
    if (!doctor->nodes)
        return -1;
    return index_names(doctor, error);
}

static int ask_in_child(void *doctor)
{
    struct sf_error error;

    if (ask_controller(doctor, &error) == 0)
        return 0;
    fputs(error.text, stderr);
    return 1;
}

/*
 * Before 25.05, libslurm loads the select plugin to read a reply, and exits if that plugin is
 * missing or stale. Those are faults to report, so a child asks first.
 */
static int try_asking(struct sf_doctor *doctor, struct sf_error *error)
{
    const struct sf_child_options options = {.err = SF_CHILD_CAPTURE};
    struct sf_text output = {0};
    struct sf_child child;

    if (sf_child_fork(&child, ask_in_child, doctor, &options) < 0)
        return 0;
    sf_child_read_all(&child, &output, SF_CHILD_NO_DEADLINE);
    SF_COPY(error->text, sf_text_get(&output));
    sf_text_free(&output);
    if (sf_child_wait(&child, SF_CHILD_NO_DEADLINE) < 0 || child.exit_code != 0)
        return -1;
    return 0;
}

void sf_doctor_check_reachable(struct sf_doctor *doctor)
{
    struct sf_error why;

    if (try_asking(doctor, &why) == 0 && ask_controller(doctor, &why) == 0)
        return;
    slurm_free_node_info_msg(doctor->nodes);
    doctor->nodes = NULL;
    sf_doctor_find(doctor, SF_FINDING_CONTROLLER_UNREACHABLE,
                   "slurmctld could not be asked, so only files were checked: %s",
                   sf_text_trim(why.text));
}
