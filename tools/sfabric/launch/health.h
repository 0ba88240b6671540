/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A node checked on its own, without a job, and made known to the controller. */
#ifndef SF_CMD_LAUNCH_HEALTH_H
#define SF_CMD_LAUNCH_HEALTH_H

#include "tools/sfabric/check/hardware.h"

/*
 * Publishes the facts of `node`, less whatever a launch would stop for. For a hardware that was not
 * done, marks all that it last published as unusable. `live` says that the hardware is of this
 * machine, which then also tells whether it can check launches.
 */
int sf_health_publish(const struct sf_hardware *hardware, enum sf_hardware_result result,
                      const char *node, const struct sf_conf *conf, const struct sf_policy *policy,
                      bool live, struct sf_error *error);

#endif
