/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compiles, after NVIDIA's nvml.h, only if nvml_abi.h agrees with it. */
#include <stddef.h>

#include "tools/sfabric/probe/hardware/nvml_abi.h"

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)
#define SAME_MEMBER(ours, member, theirs, their_member)                   \
    SAME(sizeof(struct ours), sizeof(theirs));                            \
    SAME(offsetof(struct ours, member), offsetof(theirs, their_member)); \
    SAME(sizeof(((struct ours *)0)->member), sizeof(((theirs *)0)->their_member))

SAME(SF_NVML_SUCCESS, NVML_SUCCESS);
SAME(SF_NVML_INVALID_ARGUMENT, NVML_ERROR_INVALID_ARGUMENT);
SAME(SF_NVML_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
SAME(SF_NVML_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME(SF_NVML_DRIVER_NOT_LOADED, NVML_ERROR_DRIVER_NOT_LOADED);
SAME(SF_NVML_VERSION_MISMATCH, NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
SAME(SF_NVML_FIELD_COMMON_SPEED, NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON);
SAME(SF_NVML_FIELD_LINK_SPEED, NVML_FI_DEV_NVLINK_GET_SPEED);
SAME(SF_NVML_FIELD_LINK_STATE, NVML_FI_DEV_NVLINK_GET_STATE);
SAME(SF_NVML_LINK_ACTIVE, NVML_NVLINK_STATE_ACTIVE);
SAME(SF_NVML_LINK_ACTIVE, NVML_FEATURE_ENABLED);
SAME(SF_NVML_LINK_ASLEEP, NVML_NVLINK_STATE_SLEEP);
SAME(SF_NVML_REMOTE_GPU, NVML_NVLINK_DEVICE_TYPE_GPU);
SAME(SF_NVML_REMOTE_SWITCH, NVML_NVLINK_DEVICE_TYPE_SWITCH);
SAME(SF_NVML_FABRIC_NOT_STARTED, NVML_GPU_FABRIC_STATE_NOT_STARTED);
SAME(SF_NVML_FABRIC_IN_PROGRESS, NVML_GPU_FABRIC_STATE_IN_PROGRESS);
SAME(SF_NVML_FABRIC_COMPLETED, NVML_GPU_FABRIC_STATE_COMPLETED);
SAME(SF_NVML_FABRIC_V2, nvmlGpuFabricInfo_v2);
SAME(SF_NVML_TEXT_SIZE, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
SAME(SF_NVML_TEXT_SIZE, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
SAME(SF_NVML_MAX_LINKS >= NVML_NVLINK_MAX_LINKS, 1);

SAME_MEMBER(sf_nvml_pci, id, nvmlPciInfo_t, pciDeviceId);
SAME_MEMBER(sf_nvml_pci, address, nvmlPciInfo_t, busId);
SAME_MEMBER(sf_nvml_memory, total, nvmlMemory_t, total);
SAME_MEMBER(sf_nvml_field, id, nvmlFieldValue_t, fieldId);
SAME_MEMBER(sf_nvml_field, scope, nvmlFieldValue_t, scopeId);
SAME_MEMBER(sf_nvml_field, status, nvmlFieldValue_t, nvmlReturn);
SAME_MEMBER(sf_nvml_field, value, nvmlFieldValue_t, value);
SAME_MEMBER(sf_nvml_fabric, cluster_uuid, nvmlGpuFabricInfo_t, clusterUuid);
SAME_MEMBER(sf_nvml_fabric, status, nvmlGpuFabricInfo_t, status);
SAME_MEMBER(sf_nvml_fabric, clique, nvmlGpuFabricInfo_t, cliqueId);
SAME_MEMBER(sf_nvml_fabric, state, nvmlGpuFabricInfo_t, state);
SAME_MEMBER(sf_nvml_fabric_v2, cluster_uuid, nvmlGpuFabricInfo_v2_t, clusterUuid);
SAME_MEMBER(sf_nvml_fabric_v2, status, nvmlGpuFabricInfo_v2_t, status);
SAME_MEMBER(sf_nvml_fabric_v2, clique, nvmlGpuFabricInfo_v2_t, cliqueId);
SAME_MEMBER(sf_nvml_fabric_v2, state, nvmlGpuFabricInfo_v2_t, state);

#define EXISTS(name, required, ...) SAME(sizeof(&name), sizeof(void *));
SF_NVML_FUNCTIONS(EXISTS)
