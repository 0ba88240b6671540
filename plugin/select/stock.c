/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The entry points of select/cons_tres_fabric. Slurm wants every function of its release, and most
 * go straight to cons_tres.
 *
 * cons_tres is opened with dlopen, not linked: it tests its own plugin_id, and must not find ours.
 */
#include "plugin/select/stock.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "plugin/select/locations.h"
#include "plugin/slurm/cache.h"
#include "plugin/slurm/controller.h"

const char plugin_name[] = "cons_tres with slurm-fabric's placement";
const char plugin_type[] = "select/cons_tres_fabric"; /* Slurm looks for "cons_tres" in it */
const uint32_t plugin_version = SLURM_VERSION_NUMBER;

/*
 * Up to 24.11 every select plugin is loaded and equal ids are fatal. The id is then stored with
 * each job, so it can never change. Later releases know cons_tres by its id.
 */
const uint32_t plugin_id = SF_SLURM_FROM(25, 5) ? SELECT_PLUGIN_CONS_TRES : 164;

/* F(return type, name, parameters, arguments). Pointers that we never follow are void here. */
#define IN_EVERY_RELEASE(F)                                              \
    F(int, node_init, (void), ())                                        \
    F(int, job_ready, (void *job), (job))                                \
    F(int, job_resized, (void *job, void *node), (job, node))            \
    F(int, job_fini, (void *job), (job))                                 \
    F(int, job_suspend, (void *job, bool indefinite), (job, indefinite)) \
    F(int, job_resume, (void *job, bool indefinite), (job, indefinite))  \
    F(int, select_nodeinfo_set, (void *job), (job))                      \
    F(int, select_nodeinfo_set_all, (void), ())                          \
    F(int, reconfigure, (void), ())

#if SF_SLURM_FROM(26, 5)
#define FROM_26_05(F) F(void, job_mem_reduce, (void *job), (job))
#else
#define FROM_26_05(F)
#endif

#if SF_SLURM_FROM(25, 5)
#define UP_TO_24_11(F)
#else
#define UP_TO_24_11(F)                                                                 \
    F(int, state_save, (char *directory), (directory))                                 \
    F(int, state_restore, (char *directory), (directory))                              \
    F(int, job_init, (void *jobs), (jobs))                                             \
    F(void *, step_pick_nodes, (void *job, void *data, uint32_t count, void *nodes),   \
      (job, data, count, nodes))                                                       \
    F(int, step_start, (void *step), (step))                                           \
    F(int, step_finish, (void *step, bool killing), (step, killing))                   \
    F(int, select_nodeinfo_pack, (void *data, void *buffer, uint16_t protocol),        \
      (data, buffer, protocol))                                                        \
    F(int, select_nodeinfo_unpack, (void *data, void *buffer, uint16_t protocol),      \
      (data, buffer, protocol))                                                        \
    F(void *, select_nodeinfo_alloc, (void), ())                                       \
    F(int, select_nodeinfo_free, (void *data), (data))                                 \
    F(int, select_nodeinfo_get, (void *data, int key, int state, void *out),           \
      (data, key, state, out))                                                         \
    F(void *, select_jobinfo_alloc, (void), ())                                        \
    F(int, select_jobinfo_free, (void *data), (data))                                  \
    F(int, select_jobinfo_set, (void *data, int key, void *value), (data, key, value)) \
    F(int, select_jobinfo_get, (void *data, int key, void *out), (data, key, out))     \
    F(void *, select_jobinfo_copy, (void *data), (data))                               \
    F(int, select_jobinfo_pack, (void *data, void *buffer, uint16_t protocol),         \
      (data, buffer, protocol))                                                        \
    F(int, select_jobinfo_unpack, (void *data, void *buffer, uint16_t protocol),       \
      (data, buffer, protocol))                                                        \
    F(int, get_info_from_plugin, (int key, void *job, void *out), (key, job, out))
#endif

#if SF_SLURM_FROM(23, 11)
#define UP_TO_23_02(F)
#elif SF_SLURM_FROM(23, 2)
#error "the controller's plugins do not support Slurm 23.02; configure without --with-slurm-source"
#else
#define UP_TO_23_02(F)                                                                  \
    F(int, job_signal, (void *job, int number), (job, number))                          \
    F(char *, select_jobinfo_sprint, (void *data, char *buffer, size_t size, int mode), \
      (data, buffer, size, mode))                                                       \
    F(char *, select_jobinfo_xstrdup, (void *data, int mode), (data, mode))             \
    F(int, update_node_config, (int index), (index))                                    \
    F(void *, resv_test, (void *reservation, uint32_t count, void *nodes, void *cores), \
      (reservation, count, nodes, cores))
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): these stand for types and lists */
#if SF_SLURM_FROM(24, 11)
#define TEST_TAIL void *reserved, will_run_data_t *window
#define TEST_TAIL_FROM(call) (call)->reserved, (call)->window
#define TEST_TAIL_INTO window ? window->start : 0, reserved, window
#else
#define TEST_TAIL void *reserved
#define TEST_TAIL_FROM(call) (call)->reserved
#define TEST_TAIL_INTO 0, reserved
#endif

#define TEST_PARAMETERS                                                            \
    (job_record_t * job, bitstr_t * nodes, uint32_t min_nodes, uint32_t max_nodes, \
     uint32_t req_nodes, uint16_t mode, sf_list * preemptable, sf_list * *victims, TEST_TAIL)

#define FORWARDED(F) IN_EVERY_RELEASE(F) FROM_26_05(F) UP_TO_24_11(F) UP_TO_23_02(F)
#define TAKEN_OVER(F)                         \
    F(int, job_test, TEST_PARAMETERS, )       \
    F(int, job_begin, (job_record_t * job), ) \
    F(int, job_expand, (job_record_t * from, job_record_t * to), )

#define DECLARE(type, name, parameters, arguments) \
    type select_p_##name parameters;               \
    static type(*stock_##name) parameters;
#define DEFINE(type, name, parameters, arguments) \
    type select_p_##name parameters               \
    {                                             \
        return stock_##name arguments;            \
    }
#define LIST(type, name, parameters, arguments) {"select_p_" #name, &stock_##name},
/* NOLINTEND(bugprone-macro-parentheses) */

FORWARDED(DECLARE)
TAKEN_OVER(DECLARE)
FORWARDED(DEFINE)

static void *stock;

static void *open_stock(void)
{
    for (const char *directory = slurm_conf.plugindir; directory && *directory;) {
        int length = (int)strcspn(directory, ":");
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%.*s/select_cons_tres.so", length, directory);
        if (access(path, F_OK) == 0) {
            void *handle = dlopen(path, RTLD_LAZY);

            if (!handle)
                error("fabric: cannot load %s", dlerror());
            return handle;
        }
        directory += length + (directory[length] == ':');
    }
    error("fabric: select_cons_tres.so is not in PluginDir; list Slurm's own directory there too");
    return NULL;
}

static bool bind_stock(void)
{
    const struct {
        const char *name;
        void *pointer;
    } functions[] = {FORWARDED(LIST) TAKEN_OVER(LIST)};

    for (size_t i = 0; i < SF_COUNT(functions); i++) {
        void *function = dlsym(stock, functions[i].name);

        if (!function) {
            error("fabric: select/cons_tres lacks %s", functions[i].name);
            return false;
        }
        memcpy(functions[i].pointer, &function, sizeof(function));
    }
    return true;
}

SF_FINI_TYPE fini(void);
SF_FINI_TYPE fini(void)
{
    SF_FINI_TYPE (*stock_fini)(void) = stock ? (SF_FINI_TYPE(*)(void))dlsym(stock, "fini") : NULL;

    sf_places_stop();
    sf_cache_fini();
    if (stock_fini)
        stock_fini();
    if (stock)
        dlclose(stock);
    stock = NULL;
    return SF_FINI_VALUE;
}

static bool start_stock(void)
{
    stock = open_stock();
    if (stock && bind_stock()) {
        int (*stock_init)(void) = (int (*)(void))dlsym(stock, "init");

        if (!stock_init || stock_init() == SLURM_SUCCESS)
            return true;
    }
    if (stock)
        dlclose(stock);
    stock = NULL;
    return false;
}

/* slurmctld calls this after it has forked and changed its user, and holds none of its locks. */
int init(void);
int init(void)
{
    if (!start_stock())
        return SLURM_ERROR;
    /* Clients and slurmd load us too. Up to 24.11, so does slurmctld with any SelectType. */
    if (!sf_controller_is_here() || !sf_controller_selects_us())
        return SLURM_SUCCESS;
    if (sf_cache_init() == 0 && sf_places_start() == 0)
        return SLURM_SUCCESS;
    fini();
    return SLURM_ERROR;
}

int sf_stock_job_test(const struct sf_call *call)
{
    return stock_job_test(call->job, call->nodes, call->min_nodes, call->max_nodes, call->req_nodes,
                          call->mode, call->preemptable, call->victims, TEST_TAIL_FROM(call));
}

int sf_stock_job_begin(job_record_t *job)
{
    return stock_job_begin(job);
}

int select_p_job_test TEST_PARAMETERS
{
    const struct sf_call call = {job,  nodes,       min_nodes, max_nodes,     req_nodes,
                                 mode, preemptable, victims,   TEST_TAIL_INTO};

    return sf_select_job_test(&call);
}

int select_p_job_begin(job_record_t *job)
{
    return sf_select_job_begin(job);
}

int select_p_job_expand(job_record_t *from, job_record_t *to)
{
    return sf_select_may_expand(to) ? stock_job_expand(from, to) : ESLURM_NOT_SUPPORTED;
}
