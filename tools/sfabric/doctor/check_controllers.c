/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which fabric.conf each controller has loaded, by the records that they keep of it. */
#include <stdlib.h>
#include <unistd.h>

#include "plugin/core/format/loaded.h"
#include "plugin/core/util/file.h"
#include "tools/sfabric/doctor/doctor.h"
#include "tools/sfabric/util/slurm_file.h"

/* How long a controller may take to notice a change. */
#define TRIES 20
#define PAUSE_MICROSECONDS 100000

#define HOW_TO_DROP "to drop all settings, leave only a comment in the file"

/* The fabric.conf beside slurm.conf on this host. */
struct local_file {
    char path[PATH_MAX];
    bool good; /* it is there, is not empty, and parses */
    uint64_t digest;
};

static void read_local(const struct sf_doctor *doctor, struct local_file *local)
{
    size_t length;

    sf_slurm_file_locate(local->path, doctor->file.path, SF_CONF_NAME);

    char *text = sf_file_read_regular(local->path, SF_CONF_MAX_BYTES, &length, NULL);

    local->good = text && length && doctor->conf;
    local->digest = 0;
    if (text)
        local->digest = sf_conf_outline(text).digest;
    free(text);
}

static bool agrees(const struct sf_loaded *loaded, const struct local_file *local)
{
    if (!local->good)
        return loaded->origin != SF_CONF_FROM_FILE;
    return loaded->origin == SF_CONF_FROM_FILE && loaded->digest == local->digest;
}

static void add_to_json(struct sf_doctor *doctor, const char *host, bool in_control,
                        const struct sf_loaded *loaded)
{
    struct json_object *json = sf_json_append_object(doctor->controllers);

    sf_json_add_string(json, "host", host);
    sf_json_add_bool(json, "in_control", in_control);
    sf_json_add_string(json, "fabric_conf", loaded->path);
    sf_json_add_string(json, "origin", sf_conf_origin_key(loaded->origin));
}

static void compare_with_local(struct sf_doctor *doctor, const char *host,
                               const struct sf_loaded *loaded, const struct local_file *local)
{
    if (loaded->origin == SF_CONF_FROM_NOWHERE)
        sf_doctor_find(doctor, SF_FINDING_FABRIC_CONF_UNLOADED,
                       "slurmctld on %s has no settings, so no job with a request runs: %s", host,
                       loaded->problem.text);
    else if (loaded->origin == SF_CONF_FROM_SAVED)
        sf_doctor_find(doctor, SF_FINDING_FABRIC_CONF_SAVED,
                       "slurmctld on %s goes by its saved copy of the last good " SF_CONF_NAME
                       ": %s. Mend or restore that file; " HOW_TO_DROP,
                       host, loaded->problem.text);
    else if (loaded->digest != local->digest && doctor->conf)
        sf_doctor_find(doctor, SF_FINDING_FABRIC_CONF_DIFFERS,
                       "what slurmctld on %s has loaded from %s differs from %s here; if they are "
                       "one file, see whether its file systems hang, and look for \"fabric\" in "
                       "its log",
                       host, loaded->path, local->path);
    if (*loaded->save_error.text)
        sf_doctor_find(doctor, SF_FINDING_FABRIC_CONF_SAVED,
                       "slurmctld on %s cannot keep a copy of " SF_CONF_NAME
                       " for a restart or a backup: %s",
                       host, loaded->save_error.text);
}

static void compare_with_active(struct sf_doctor *doctor, const char *host,
                                const struct sf_loaded *loaded, const struct sf_loaded *in_control)
{
    if (loaded->origin == SF_CONF_FROM_NOWHERE || loaded->digest != in_control->digest)
        sf_doctor_find(doctor, SF_FINDING_BACKUP_DIFFERS,
                       "the backup controller %s has other settings, so a takeover would change "
                       "the policy; copy " SF_CONF_NAME " to %s there",
                       host, loaded->path);
    else if (loaded->origin == SF_CONF_FROM_SAVED)
        sf_doctor_find(doctor, SF_FINDING_BACKUP_SAVED,
                       "the backup controller %s goes by the saved copy of " SF_CONF_NAME ": %s",
                       host, loaded->problem.text);
    if (in_control->has_map && !loaded->has_map)
        sf_doctor_find(doctor, SF_FINDING_BACKUP_DIFFERS,
                       "the backup controller %s has no map, so jobs would wait after a takeover; "
                       "keep the map where both controllers can read it",
                       host);
}

/* The first that answers is the one in control. */
static int find_in_control(const struct sf_slurm_conf *live)
{
    for (int i = 0; i + 1 < live->controller_count; i++)
        if (slurm_ping(i) == SLURM_SUCCESS)
            return i;
    return live->controller_count - 1;
}

/* Allows for a file that has only just changed. */
static int await_record(struct sf_loaded *loaded, const char *directory, int controller,
                        const struct local_file *local, struct sf_error *why)
{
    for (int i = 1; i < TRIES; i++) {
        if (sf_loaded_read(loaded, directory, controller, why) == 0 && agrees(loaded, local))
            return 0;
        usleep(PAUSE_MICROSECONDS);
    }
    return sf_loaded_read(loaded, directory, controller, why);
}

static void check_standby(struct sf_doctor *doctor, const char *directory, int controller,
                          const struct sf_loaded *in_control)
{
    const char *host = doctor->live.controllers[controller];
    struct sf_loaded loaded;
    struct sf_error why;

    if (sf_loaded_read(&loaded, directory, controller, &why) < 0) {
        sf_doctor_find(doctor, SF_FINDING_BACKUP_DIFFERS,
                       "the backup controller %s has left no record of running the plugins (%s); "
                       "install them there, and restart it",
                       host, why.text);
        return;
    }
    add_to_json(doctor, host, false, &loaded);
    compare_with_active(doctor, host, &loaded, in_control);
}

void sf_doctor_check_controllers(struct sf_doctor *doctor)
{
    const struct sf_slurm_conf *live = &doctor->live;
    const char *directory = sf_slurm_conf_get(live, SF_KEY_STATE_DIR);
    struct local_file local;
    struct sf_loaded loaded;
    struct sf_error why;

    if (!live->controller_count || !sf_slurm_conf_has(live, SF_KEY_SELECT_TYPE, "cons_tres_fabric"))
        return;
    /* The check of the map says that this is not the controller, or not root. */
    if (access(directory, X_OK) < 0)
        return;

    int first = find_in_control(live);

    read_local(doctor, &local);
    if (await_record(&loaded, directory, first, &local, &why) < 0) {
        sf_doctor_find(doctor, SF_FINDING_FABRIC_CONF_UNSEEN,
                       "which " SF_CONF_NAME " slurmctld on %s has loaded is unknown (%s); it may "
                       "still run older plugins",
                       live->controllers[first], why.text);
        return;
    }
    add_to_json(doctor, live->controllers[first], true, &loaded);
    compare_with_local(doctor, live->controllers[first], &loaded, &local);
    for (int i = first + 1; i < live->controller_count; i++)
        check_standby(doctor, directory, i, &loaded);
}
