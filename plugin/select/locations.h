/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The thread that keeps each node's location in its Extra, for `sfabric show`. No hook of a plugin
 * is called with the node write lock in every release, so the thread takes that lock itself.
 */
#ifndef SF_SELECT_LOCATIONS_H
#define SF_SELECT_LOCATIONS_H

/* After sf_cache_init. Returns 0, or logs why not and returns -1. */
int sf_locations_start(void);

/* Waits for the thread, if there is one. The caller holds none of Slurm's locks. */
void sf_locations_stop(void);

#endif
