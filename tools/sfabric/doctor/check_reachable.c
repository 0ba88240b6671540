/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether slurmctld answers. Its settings and its nodes are kept for the later checks. */
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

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

/*
 * Before 25.05, libslurm loads the select plugin to read a reply, and exits if that plugin is
 * missing or stale. Those are faults to report, so a child asks first.
 */
static int try_asking(struct sf_doctor *doctor, struct sf_error *error)
{
    FILE *said = tmpfile();
    int status = -1;

    if (!said)
        return 0;

    pid_t child = fork();

    if (child == 0) {
        dup2(fileno(said), STDERR_FILENO);
        if ((status = ask_controller(doctor, error)) < 0)
            fputs(error->text, stderr);
        _exit(status < 0);
    }
    if (child > 0)
        waitpid(child, &status, 0);

    ssize_t length = pread(fileno(said), error->text, sizeof(error->text) - 1, 0);

    error->text[length < 0 ? 0 : length] = '\0';
    fclose(said);
    return child > 0 && status != 0 ? -1 : 0;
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
