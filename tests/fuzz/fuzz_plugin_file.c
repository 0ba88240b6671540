/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader of a plugin's Slurm release. */
#include "tools/sfabric/doctor/plugin_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sf_plugin_image_release(data, size);
    return 0;
}
