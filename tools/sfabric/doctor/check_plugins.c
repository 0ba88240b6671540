/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether Slurm is told to load the three plugins, can find them, and will accept them. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/sfabric/doctor/doctor.h"
#include "tools/sfabric/util/slurm_file.h"

#define STOCK "select_cons_tres.so"
#define SELECT "select_cons_tres_fabric.so"
#define SUBMIT "job_submit_fabric.so"
#define SPANK "spank_fabric.so"

static bool holds(const char *directory, const char *name, char path[PATH_MAX])
{
    return snprintf(path, PATH_MAX, "%s/%s", directory, name) < PATH_MAX && access(path, F_OK) == 0;
}

/* Copies the next directory of a colon-separated list, and steps past it. False at the end. */
static bool next_directory(const char **list, char directory[PATH_MAX])
{
    const char *start = *list + strspn(*list, ":");
    int length = (int)strcspn(start, ":");

    snprintf(directory, PATH_MAX, "%.*s", length, start);
    *list = start + length;
    return length > 0;
}

/* Slurm takes the first directory that has the file. */
static bool find_in(const char *directories, const char *name, char path[PATH_MAX])
{
    char directory[PATH_MAX];

    while (next_directory(&directories, directory))
        if (holds(directory, name, path))
            return true;
    return false;
}

static void cut_last_part(char *path)
{
    char *slash = strrchr(path, '/');

    if (slash)
        *slash = '\0';
    else
        *path = '\0';
}

/* Without PluginDir=, Slurm uses a directory beside its library, whose name packagers vary. */
static bool find_stock(const struct sf_doctor *doctor, char path[PATH_MAX])
{
    char library[PATH_MAX];
    Dl_info info;

    if (find_in(sf_slurm_conf_get(&doctor->file, SF_KEY_PLUGIN_DIR), STOCK, path) ||
        find_in(sf_slurm_conf_get(&doctor->live, SF_KEY_PLUGIN_DIR), STOCK, path))
        return true;
    if (!dladdr(dlsym(RTLD_DEFAULT, "slurm_init"), &info) || !realpath(info.dli_fname, library))
        return false;
    cut_last_part(library);
    return holds(library, "slurm/" STOCK, path) || holds(library, "slurm-wlm/" STOCK, path);
}

struct spank_line {
    char file[PATH_MAX]; /* where it is, or should go */
    int number;          /* 0 if there is none */
    bool required;
    char plugin[PATH_MAX];
    char arguments[PATH_MAX]; /* with the blank before them */
};

static int visit_plugstack(void *context, const struct sf_slurm_line *line, struct sf_error *error)
{
    struct spank_line *found = context;
    const char *plugin = line->text + strcspn(line->text, " \t");

    plugin += strspn(plugin, " \t");

    size_t length = strcspn(plugin, " \t");

    (void)error;
    if (found->number || !memmem(plugin, length, SPANK, strlen(SPANK)))
        return 0;
    SF_COPY(found->file, line->path);
    found->number = line->number;
    found->required = strncmp(line->text, "required", 8) == 0;
    snprintf(found->plugin, sizeof(found->plugin), "%.*s", (int)length, plugin);
    SF_COPY(found->arguments, plugin + length);
    return 0;
}

static int find_spank_line(const struct sf_doctor *doctor, struct spank_line *found,
                           struct sf_error *error)
{
    const char *name = sf_slurm_conf_get(&doctor->file, SF_KEY_PLUGSTACK);
    char path[PATH_MAX];

    *found = (struct spank_line){0};
    sf_slurm_file_locate(path, doctor->file.path, *name ? name : "plugstack.conf");
    SF_COPY(found->file, path);
    if (access(path, F_OK) < 0)
        return 0;
    return sf_slurm_file_read(path, visit_plugstack, found, error);
}

/* A plugin of ours that Slurm's configuration names. */
static bool find_configured(const struct sf_doctor *doctor, char path[PATH_MAX])
{
    struct spank_line line;

    if (find_in(sf_slurm_conf_get(&doctor->file, SF_KEY_PLUGIN_DIR), SELECT, path))
        return true;
    if (find_spank_line(doctor, &line, NULL) < 0 || *line.plugin != '/')
        return false;
    return sf_text_copy(path, PATH_MAX, line.plugin);
}

/*
 * Builds for several releases stand side by side, in directories named for them. They are looked
 * for beside the one that Slurm is told to load, and then beside this command's own.
 */
static void locate_build(const struct sf_doctor *doctor, int release, char directory[PATH_MAX])
{
    char named[PATH_MAX], path[PATH_MAX];
    char own[] = SF_PLUGINDIR;

    if (find_configured(doctor, named)) {
        bool fits = sf_plugin_file_release(named, NULL) == release;

        cut_last_part(named);
        sf_text_copy(directory, PATH_MAX, named);
        cut_last_part(named);
        if (fits || holds(named, sf_release_name(release).text, directory))
            return;
    }
    sf_text_copy(directory, PATH_MAX, own);
    if (holds(own, SPANK, path) && sf_plugin_file_release(path, NULL) == release)
        return;
    cut_last_part(own);
    holds(own, sf_release_name(release).text, directory);
}

/* Slurm wants the same patch release of a controller's plugin, but not of a SPANK plugin. */
static int check_release(const char *path, int release, struct sf_error *why)
{
    int built = sf_plugin_file_release(path, why);

    if (built < 0)
        return -1;
    if (built == release)
        return 0;
    if (strstr(path, SPANK) && built >> 8 == release >> 8)
        return 0;
    return sf_fail(why, "%s was built for Slurm %s, not %s", path, sf_release_name(built).text,
                   sf_release_name(release).text);
}

static int check_file(const char *directory, const char *name, int release, struct sf_error *why)
{
    char path[PATH_MAX];

    if (!holds(directory, name, path))
        return sf_fail(why, "%s is not installed", path);
    return check_release(path, release, why);
}

static int check_build(const struct sf_doctor *doctor, const char *directory, int release,
                       struct sf_error *why)
{
    if (check_file(directory, SPANK, release, why) < 0)
        return -1;
    if (!doctor->controller_plugins)
        return 0;
    if (check_file(directory, SELECT, release, why) < 0)
        return -1;
    return check_file(directory, SUBMIT, release, why);
}

/* What to do about a plugin that is absent or does not fit. */
static const char *advise(const struct sf_doctor *doctor, struct sf_error *text)
{
    if (check_build(doctor, doctor->own_dir, doctor->release, NULL) == 0)
        sf_error_set(text, "use the build in %s", doctor->own_dir);
    else
        sf_error_set(text, "build slurm-fabric against Slurm %s and install it in %s",
                     sf_release_name(doctor->release).text, doctor->own_dir);
    return text->text;
}

/* Puts `own` first, in place of any other build of ours, and keeps the site's directories. */
static void set_plugin_dir(struct sf_doctor *doctor, const char *own)
{
    const char *directories = sf_slurm_conf_get(&doctor->file, SF_KEY_PLUGIN_DIR);
    char directory[PATH_MAX], path[PATH_MAX];
    struct sf_text text = {0};

    sf_text_puts(&text, own);
    while (next_directory(&directories, directory)) {
        bool ours = holds(directory, SELECT, path) || strstr(directory, "/" PACKAGE_NAME "/");

        if (strcmp(directory, own) != 0 && (!ours || holds(directory, STOCK, path)))
            sf_text_printf(&text, ":%s", directory);
    }
    if (!find_in(sf_text_get(&text), STOCK, path))
        sf_text_printf(&text, ":%s",
                       *doctor->stock_dir ? doctor->stock_dir : "SLURMS-OWN-DIRECTORY");
    sf_doctor_set(doctor, SF_KEY_PLUGIN_DIR, "%s", sf_text_get(&text));
    sf_text_free(&text);
}

/* Returns whether it found a fault. */
static bool report_plugin(struct sf_doctor *doctor, const char *name)
{
    char path[PATH_MAX];
    struct sf_error why, advice;

    if (!find_in(sf_slurm_conf_get(&doctor->file, SF_KEY_PLUGIN_DIR), name, path)) {
        const char *action = "Slurm's own directory must be listed too";

        if (strcmp(name, STOCK) != 0)
            action = advise(doctor, &advice);
        sf_doctor_find(doctor, SF_FINDING_PLUGIN_DIR, "no directory in PluginDir holds %s; %s",
                       name, action);
        return true;
    }
    if (check_release(path, doctor->release, &why) < 0) {
        sf_doctor_find(doctor, SF_FINDING_PLUGIN_RELEASE, "%s, so slurmctld will refuse it; %s",
                       why.text, advise(doctor, &advice));
        return true;
    }
    return false;
}

static void check_plugin_dir(struct sf_doctor *doctor)
{
    if (report_plugin(doctor, SELECT) || report_plugin(doctor, SUBMIT) ||
        report_plugin(doctor, STOCK))
        set_plugin_dir(doctor, doctor->own_dir);
}

static void check_loaded(struct sf_doctor *doctor)
{
    const char *submit = sf_slurm_conf_get(&doctor->file, SF_KEY_JOB_SUBMIT);

    if (!sf_slurm_conf_has(&doctor->file, SF_KEY_SELECT_TYPE, "cons_tres_fabric")) {
        const char *first = "";

        /* Until 25.05, slurmd and the client commands load the select plugin too. */
        if (doctor->release < SLURM_VERSION_NUM(25, 5, 0))
            first = "; on this release, install it on every compute and login node first";
        sf_doctor_find(doctor, SF_FINDING_SELECT_NOT_LOADED,
                       "SelectType is not ours, so nothing places jobs on a fabric%s", first);
        sf_doctor_set(doctor, SF_KEY_SELECT_TYPE, "select/cons_tres_fabric");
    } else if (doctor->live.known &&
               !sf_slurm_conf_has(&doctor->live, SF_KEY_SELECT_TYPE, "cons_tres_fabric")) {
        sf_doctor_find(doctor, SF_FINDING_SELECT_NOT_LOADED,
                       "slurm.conf names our select plugin, but the controller still runs %s; "
                       "restart slurmctld and every slurmd",
                       sf_slurm_conf_get(&doctor->live, SF_KEY_SELECT_TYPE));
    }
    if (!sf_slurm_conf_has(&doctor->file, SF_KEY_JOB_SUBMIT, "fabric")) {
        sf_doctor_find(doctor, SF_FINDING_SUBMIT_NOT_LOADED,
                       "JobSubmitPlugins lacks fabric, so a request that can never run is not "
                       "refused with its reason");
        /* Last, so that it sees the job as the site's own plugins leave it. */
        sf_doctor_set(doctor, SF_KEY_JOB_SUBMIT, "%s%sfabric", submit, *submit ? "," : "");
    } else if (doctor->live.known &&
               !sf_slurm_conf_has(&doctor->live, SF_KEY_JOB_SUBMIT, "fabric")) {
        sf_doctor_find(doctor, SF_FINDING_SUBMIT_NOT_LOADED,
                       "slurm.conf names our job_submit plugin, but the controller has not loaded "
                       "it; restart slurmctld");
    }
}

static void set_spank_line(struct sf_doctor *doctor, const struct spank_line *line, const char *own)
{
    sf_doctor_fix(doctor, line->file, line->number, "optional %s/" SPANK "%s", own,
                  line->arguments);
}

static void check_spank(struct sf_doctor *doctor)
{
    struct spank_line line;
    struct sf_error why, advice;
    char path[PATH_MAX];

    if (find_spank_line(doctor, &line, &why) < 0) {
        sf_doctor_find(doctor, SF_FINDING_SPANK_NOT_LOADED, "%s", why.text);
        return;
    }
    if (*line.plugin == '/' ||
        !find_in(sf_slurm_conf_get(&doctor->file, SF_KEY_PLUGIN_DIR), line.plugin, path))
        SF_COPY(path, line.plugin);
    if (!line.number)
        sf_doctor_find(doctor, SF_FINDING_SPANK_NOT_LOADED,
                       "%s does not load " SPANK ", so there is no --fabric option", line.file);
    else if (*path != '/' || access(path, F_OK) < 0)
        sf_doctor_find(doctor, SF_FINDING_SPANK_NOT_LOADED, "%s:%d: %s is not there; %s", line.file,
                       line.number, path, advise(doctor, &advice));
    else if (check_release(path, doctor->release, &why) < 0)
        sf_doctor_find(doctor, SF_FINDING_PLUGIN_RELEASE, "%s, so there is no --fabric option; %s",
                       why.text, advise(doctor, &advice));
    else if (line.required)
        sf_doctor_find(doctor, SF_FINDING_SPANK_REQUIRED,
                       "%s:%d: the plugin is required, so after a Slurm upgrade a stale one would "
                       "stop every job",
                       line.file, line.number);
    else
        return;
    set_spank_line(doctor, &line, doctor->own_dir);
}

void sf_doctor_check_plugins(struct sf_doctor *doctor)
{
    char path[PATH_MAX];

    /* The installed release, not the running one, decides what the next restart accepts. */
    if (find_stock(doctor, doctor->stock_dir))
        doctor->release = sf_plugin_file_release(doctor->stock_dir, NULL);
    else
        *doctor->stock_dir = '\0';
    cut_last_part(doctor->stock_dir);
    if (doctor->release <= 0)
        doctor->release = doctor->live.release;
    if (doctor->release <= 0)
        doctor->release = SLURM_VERSION_NUMBER;
    locate_build(doctor, doctor->release, doctor->own_dir);
    doctor->controller_plugins =
        holds(doctor->own_dir, SELECT, path) ||
        (!holds(doctor->own_dir, SPANK, path) && holds(SF_PLUGINDIR, SELECT, path)) ||
        sf_slurm_conf_has(&doctor->file, SF_KEY_SELECT_TYPE, "cons_tres_fabric") ||
        sf_slurm_conf_has(&doctor->file, SF_KEY_JOB_SUBMIT, "fabric");
    if (doctor->controller_plugins) {
        check_plugin_dir(doctor);
        check_loaded(doctor);
    } else {
        sf_doctor_find(doctor, SF_FINDING_NO_CONTROLLER_PLUGINS,
                       "the controller's plugins are not installed in %s. Jobs get the environment "
                       "and each node's checks, but no promise of one fabric, NVLink-connected "
                       "GPUs, one NVLink domain or healthy nodes; no refusal at submission; and no "
                       "within=, wait=, segment=, reshape or site default. Build with "
                       "--with-slurm-source, or use sfabric export topology.conf to keep all jobs "
                       "on one fabric",
                       doctor->own_dir);
    }
    check_spank(doctor);
}

void sf_doctor_check_next_release(struct sf_doctor *doctor)
{
    struct sf_release_name next = sf_release_name(doctor->next_release);
    char directory[PATH_MAX];
    struct spank_line line;
    struct sf_error why;

    if (!doctor->next_release)
        return;
    locate_build(doctor, doctor->next_release, directory);
    if (check_build(doctor, directory, doctor->next_release, &why) < 0) {
        sf_doctor_find(doctor, SF_FINDING_NEXT_RELEASE_MISSING,
                       "not ready for Slurm %s: %s; build slurm-fabric against that release and "
                       "install it before the upgrade",
                       next.text, why.text);
        return;
    }
    sf_doctor_find(doctor, SF_FINDING_NEXT_RELEASE_READY,
                   "the build for Slurm %s is ready in %s; change the lines that name it together "
                   "with the upgrade, not before",
                   next.text, directory);
    if (doctor->controller_plugins)
        set_plugin_dir(doctor, directory);
    if (find_spank_line(doctor, &line, NULL) == 0)
        set_spank_line(doctor, &line, directory);
}
