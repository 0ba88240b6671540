/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the stand-ins for CUDA and NCCL share. */
#ifndef SF_CUDA_STAND_IN_H
#define SF_CUDA_STAND_IN_H

/*
 * A stream and an event are each a simulated clock. Work on a stream advances it without taking
 * time, so a measured bandwidth is exact however busy the machine is.
 */
struct stand_in_clock {
    double ms;
};

#endif
