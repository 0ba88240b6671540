/* SPDX-License-Identifier: GPL-2.0-or-later */
/* sfabric doctor: whether this Slurm is set up for the plugins. */
#include "tools/sfabric/doctor/doctor.h"
#include "tools/sfabric/util/command.h"

#define ROW(function) function,

static void (*const checks[])(struct sf_doctor *) = {SF_DOCTOR_CHECKS(ROW)};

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

static void free_doctor(struct sf_doctor *doctor)
{
    sf_text_free(&doctor->lines);
    sf_cluster_destroy(doctor->cluster);
    sf_map_destroy(doctor->map);
    sf_intern_destroy(doctor->names);
    slurm_free_node_info_msg(doctor->nodes);
    sf_conf_destroy(doctor->conf);
    sf_slurm_conf_free(&doctor->live);
    sf_slurm_conf_free(&doctor->file);
}

static enum sf_exit run(const struct sf_args *args)
{
    const char *next = sf_args_get(args, "next");
    const char *path = sf_site_slurm_conf();
    struct sf_doctor doctor = {0};
    struct sf_error error;
    enum sf_exit status;

    if (next)
        doctor.next_release = sf_release_parse(next);
    if (next && !doctor.next_release)
        return sf_command_fail("--next takes a whole release such as 25.05.3, not \"%s\"", next);
    if (!path)
        return sf_command_fail("no slurm.conf was found; run this on the controller, or set "
                               "SLURM_CONF to that file");
    if (sf_slurm_conf_read(&doctor.file, path, &error) < 0)
        status = sf_command_fail("%s", error.text);
    else
        status = examine(&doctor, args);
    free_doctor(&doctor);
    return status;
}

static const struct sf_command_option options[] = {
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
