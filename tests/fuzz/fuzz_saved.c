/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What --from reads: facts as JSON, nvidia-smi's matrix, ibstat and hwloc's XML. */
#include <string.h>

#include "tests/fuzz/facts.h"
#include "tools/sfabric/probe/import/saved.h"
#include "tools/sfabric/probe/port_roles.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct sf_facts facts;
    struct sf_error error;

    memset(&facts, 0, sizeof(facts));
    if (sf_saved_read(&facts, (const char *)data, size, "input", &error) == 0) {
        sf_port_roles_assign(&facts, NULL);
        check_facts(&facts);
    }
    return 0;
}
