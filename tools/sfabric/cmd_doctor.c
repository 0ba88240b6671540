/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/sfabric/doctor/doctor.h"
#include "tools/sfabric/util/command.h"

static int index_names(struct sf_doctor *doctor, struct sf_error *error)
{
    doctor->names = sf_intern_create();
    for (uint32_t i = 0; doctor->names && i < doctor->nodes->record_count; i++) {
        const char *name = doctor->nodes->node_array[i].name;
        char hole[16];

        /* A hole in Slurm's table still takes its number. */
        snprintf(hole, sizeof(hole), "#%u", i);
        name = name && *name ? name : hole;
        if (sf_intern_add(doctor->names, name, strlen(name)) != (int)i)
            return sf_fail(error, "cannot index the nodes");
    }
    return doctor->names ? 0 : sf_fail_memory(error);
}

static int ask_controller(struct sf_doctor *doctor, struct sf_error *error)
{
    if (sf_slurm_conf_ask(&doctor->live, error) < 0 || !(doctor->nodes = sf_site_nodes(error)))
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

static void check_controller(struct sf_doctor *doctor)
{
    struct sf_error why;

    if (try_asking(doctor, &why) == 0 && ask_controller(doctor, &why) == 0)
        return;
    slurm_free_node_info_msg(doctor->nodes);
    doctor->nodes = NULL;
    sf_doctor_find(doctor, SF_DOCTOR_CONTROLLER_UNREACHABLE,
                   "slurmctld could not be asked, so only files were checked: %s",
                   sf_text_trim(why.text));
}

/* A check may use what those before it have filled in. */
static void (*const checks[])(struct sf_doctor *) = {
    check_controller,
    sf_doctor_check_plugins,
    sf_doctor_check_prolog,
    sf_doctor_check_health,
    sf_doctor_check_fabric_conf,
    sf_doctor_check_fault_handling,
    sf_doctor_check_controllers,
    sf_doctor_check_map,
    sf_doctor_check_places,
    sf_doctor_check_nodes,
    sf_doctor_check_gres,
    sf_doctor_check_topology,
    sf_doctor_check_next_release,
};

static enum sf_exit examine(struct sf_doctor *doctor, const struct sf_args *args)
{
    struct json_object *json = sf_json_create(SF_JSON_FORMAT);

    doctor->findings = sf_json_add_array(json, "findings");
    doctor->controllers = sf_json_add_array(json, "controllers");
    for (size_t i = 0; i < SF_COUNT(checks); i++)
        checks[i](doctor);
    sf_json_add_string(json, "slurm", sf_release_name(doctor->release).text);
    if (sf_args_has(args, "json")) {
        sf_command_print_json(json);
    } else {
        sf_doctor_print(doctor);
        json_object_put(json);
    }
    return doctor->errors ? SF_EXIT_FINDING : SF_EXIT_GOOD;
}

static enum sf_exit run(const struct sf_args *args)
{
    const char *next = sf_args_get(args, "next");
    const char *path = sf_site_slurm_conf();
    struct sf_doctor doctor = {.next_release = next ? sf_release_parse(next) : 0};
    struct sf_error error;
    enum sf_exit status;

    if (next && !doctor.next_release)
        status = sf_command_fail("--next takes a whole release such as 25.05.3, not \"%s\"", next);
    else if (!path)
        status = sf_command_fail("no slurm.conf was found; run this on the controller, or set "
                                 "SLURM_CONF to that file");
    else if (sf_slurm_conf_read(&doctor.file, path, &error) < 0)
        status = sf_command_fail("%s", error.text);
    else
        status = examine(&doctor, args);
    sf_cluster_destroy(doctor.cluster);
    sf_map_destroy(doctor.map);
    sf_intern_destroy(doctor.names);
    slurm_free_node_info_msg(doctor.nodes);
    sf_conf_destroy(doctor.conf);
    sf_slurm_conf_free(&doctor.live);
    sf_slurm_conf_free(&doctor.file);
    return status;
}

static const struct sf_option options[] = {
    {"next", 0, "RELEASE", "also say whether the build for this Slurm release is ready"},
    {0},
};

const struct sf_command sf_command_doctor = {
    .name = "doctor",
    .summary = "Check this Slurm's set-up, and print the lines to add or change",
    .options = options,
    .examples = "sfabric doctor\n"
                "sfabric doctor --next 25.11.2\n"
                "sfabric doctor --json\n",
    .run = run,
};
