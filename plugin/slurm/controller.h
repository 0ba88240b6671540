/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The slurmctld that has loaded us: its role, its settings, and threads of our own in it. */
#ifndef SF_SLURM_CONTROLLER_H
#define SF_SLURM_CONTROLLER_H

#include <pthread.h>

#include "plugin/core/util/base.h"

/* Whether this process is slurmctld. The other functions may be called only if it is. */
bool sf_controller_is_here(void);

/* Which SlurmctldHost this is, from 0, and whether it runs the cluster or stands by. No lock. */
int sf_controller_index(void);
bool sf_controller_in_control(void);

/* These read slurm.conf's settings, so the caller holds any of Slurm's locks, or is in init(). */
bool sf_controller_selects_us(void);
/* PrologFlags=RunInJob, under which Slurm runs no SPANK prolog. */
bool sf_controller_skips_prolog(void);

/* Starts a thread that takes no signal. Returns 0, or logs why not and returns -1. */
int sf_controller_start_thread(pthread_t *thread, const char *name, void *(*run)(void *),
                               void *argument);

#endif
