/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugin/slurm/controller.h"

#include <signal.h>
#include <string.h>

#include "plugin/slurm/internal.h"

/* When this controller took control; 0 in standby. Slurm has it in no header. */
extern time_t control_time;

#pragma weak backup_inx
#pragma weak control_time

bool sf_controller_is_here(void)
{
    return &control_time != NULL;
}

int sf_controller_index(void)
{
    return backup_inx;
}

/* The primary never stands by, and its control_time stays 0 after a reconfigure that failed. */
bool sf_controller_in_control(void)
{
    return backup_inx == 0 || __atomic_load_n(&control_time, __ATOMIC_RELAXED) != 0;
}

bool sf_controller_selects_us(void)
{
    return xstrstr(slurm_conf.select_type, "fabric") != NULL;
}

bool sf_controller_skips_prolog(void)
{
#ifdef PROLOG_FLAG_RUN_IN_JOB
    return slurm_conf.prolog_flags & PROLOG_FLAG_RUN_IN_JOB;
#else
    return false;
#endif
}

int sf_controller_start_thread(pthread_t *thread, const char *name, void *(*run)(void *),
                               void *argument)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    int rc = pthread_create(thread, NULL, run, argument);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (rc != 0) {
        error("fabric: cannot start the thread %s: %s", name, strerror(rc));
        return -1;
    }
    pthread_setname_np(*thread, name);
    return 0;
}
