/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Preloaded into slurmctld, this measures plugins from outside, by standing between them and
 * whoever looks up their functions. It appends lines to the file named by SFABRIC_METER:
 *
 *   test MODE NS STOCK-NS   a call of select_p_job_test, and the part of it spent in cons_tres
 *   submit NS               a call of a job_submit plugin
 *   memory HEAP RESIDENT    bytes in use, before each query about nodes
 *
 * Times are the calling thread's CPU time.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <slurm/slurm.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(24, 11, 0)
#define TAIL_PARAMETERS void *reserved, void *window
#define TAIL reserved, window
#else
#define TAIL_PARAMETERS void *reserved /* NOLINT(bugprone-macro-parentheses): a declaration */
#define TAIL reserved
#endif
#define TEST_PARAMETERS                                                                    \
    void *job, void *nodes, uint32_t least, uint32_t most, uint32_t wanted, uint16_t mode, \
        void *preemptable, void *victims, TAIL_PARAMETERS
#define TEST_ARGUMENTS job, nodes, least, most, wanted, mode, preemptable, victims, TAIL

static int (*real_stock_test)(TEST_PARAMETERS);
static int (*real_wrapper_test)(TEST_PARAMETERS);
static int (*real_submit)(void *desc, uint32_t uid, char **message);
static int (*real_query)(void);

static _Thread_local bool wrapped;
static _Thread_local long long stock_ns;

static long long thread_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* The file is opened each time, since slurmctld closes what it did not open itself. */
__attribute__((format(printf, 1, 2))) static void record(const char *format, ...)
{
    const char *path = getenv("SFABRIC_METER");
    int file = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : -1;
    va_list arguments;

    if (file < 0)
        return;
    va_start(arguments, format);
    vdprintf(file, format, arguments);
    va_end(arguments);
    close(file);
}

static int stock_test(TEST_PARAMETERS)
{
    long long start = thread_ns();
    int rc = real_stock_test(TEST_ARGUMENTS);
    long long spent = thread_ns() - start;

    stock_ns += spent;
    if (!wrapped)
        record("test %u %lld %lld\n", mode, spent, spent);
    return rc;
}

static int wrapper_test(TEST_PARAMETERS)
{
    wrapped = true;
    stock_ns = 0;

    long long start = thread_ns();
    int rc = real_wrapper_test(TEST_ARGUMENTS);

    record("test %u %lld %lld\n", mode, thread_ns() - start, stock_ns);
    wrapped = false;
    return rc;
}

static int submit(void *desc, uint32_t uid, char **message)
{
    long long start = thread_ns();
    int rc = real_submit(desc, uid, message);

    record("submit %lld\n", thread_ns() - start);
    return rc;
}

static int query(void)
{
    struct mallinfo2 heap = mallinfo2();
    FILE *file = fopen("/proc/self/statm", "re");
    char line[128] = "";

    if (file && !fgets(line, sizeof(line), file))
        *line = '\0';
    if (file)
        fclose(file);
    record("memory %zu %ld\n", heap.uordblks + heap.hblkhd,
           strtol(line + strcspn(line, " "), NULL, 10) * sysconf(_SC_PAGESIZE));
    return real_query();
}

static void *real_dlsym(void *handle, const char *name)
{
    void *(*next)(void *, const char *) =
        (void *(*)(void *, const char *))dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");

    return next(handle, name);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) void *dlsym(void *handle, const char *name)
{
    static const struct {
        const char *plugin, *name;
        void *real, *meter;
    } meters[] = {
        {"select/cons_tres", "select_p_job_test", &real_stock_test, (void *)stock_test},
        {"select/cons_tres_fabric", "select_p_job_test", &real_wrapper_test, (void *)wrapper_test},
        {"select/cons_tres", "select_p_select_nodeinfo_set_all", &real_query, (void *)query},
        {"job_submit/fabric", "job_submit", &real_submit, (void *)submit},
    };
    void *found = real_dlsym(handle, name);

    for (size_t i = 0; found && i < sizeof(meters) / sizeof(*meters); i++) {
        const char *plugin =
            strcmp(name, meters[i].name) == 0 ? real_dlsym(handle, "plugin_type") : NULL;

        if (plugin && strcmp(plugin, meters[i].plugin) == 0) {
            memcpy(meters[i].real, &found, sizeof(found));
            return meters[i].meter;
        }
    }
    return found;
}
