/* libnvidia-ml, compiled against NVIDIA's own header. Every function that is not here answers "not supported". */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include "machine.h"

/* A handle is the GPU's index plus one. */
static int index_of(nvmlDevice_t device) { return (intptr_t)device - 1; }
static const struct gpu *gpu_of(nvmlDevice_t device) { return &machine()->gpus[index_of(device)]; }

nvmlReturn_t nvmlInit_v2(void) { return injected_fault("nvmlInit"); }
nvmlReturn_t nvmlInitWithFlags(unsigned flags) { return injected_fault("nvmlInit"); }
nvmlReturn_t nvmlShutdown(void) { return 0; }

const char *nvmlErrorString(nvmlReturn_t code) {
  switch (code) {
    case NVML_ERROR_NOT_SUPPORTED: return "Not Supported";
    case NVML_ERROR_DRIVER_NOT_LOADED: return "Driver Not Loaded";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH: return "Driver/library version mismatch";
    default: return "Unknown Error";
  }
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned size) {
  MAY_FAIL();
  snprintf(version, size, "%s", machine()->driver);
  return 0;
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version) {
  MAY_FAIL();
  *version = machine()->driver_cuda;
  return 0;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
  MAY_FAIL();
  *count = machine()->gpu_count;
  return 0;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
  MAY_FAIL();
  if (index >= (unsigned)machine()->gpu_count) return NVML_ERROR_INVALID_ARGUMENT;
  *device = (nvmlDevice_t)(intptr_t)(index + 1);
  return 0;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *id, nvmlDevice_t *device) {
  unsigned bus;
  if (sscanf(id, "%*x:%x", &bus) != 1) return NVML_ERROR_INVALID_ARGUMENT;
  return nvmlDeviceGetHandleByIndex_v2(bus - 1, device);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size) {
  MAY_FAIL();
  snprintf(name, size, "%s", gpu_of(device)->name);
  return 0;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size) {
  MAY_FAIL();
  snprintf(uuid, size, "%s", gpu_of(device)->uuid);
  return 0;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
  memset(pci, 0, sizeof *pci);
  pci->bus = index_of(device) + 1;
  snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, "0000:%02x:00.0", pci->bus & 0xff);
  snprintf(pci->busId, sizeof pci->busId, "00000000:%02x:00.0", pci->bus);
  return 0;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor) {
  MAY_FAIL();
  *major = gpu_of(device)->capability / 10;
  *minor = gpu_of(device)->capability % 10;
  return 0;
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t *mode) {
  *mode = gpu_of(device)->compute_mode;
  return 0;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter,
                                         unsigned long long *count) {
  *count = gpu_of(device)->ecc_errors;
  return 0;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
  MAY_FAIL();
  memory->total = gpu_of(device)->total + gpu_of(device)->reserved;
  memory->free = free_memory(index_of(device));
  memory->used = memory->total - memory->free;
  return 0;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
  MAY_FAIL();
  memory->reserved = gpu_of(device)->reserved;
  memory->total = gpu_of(device)->total + memory->reserved;
  memory->free = free_memory(index_of(device));
  memory->used = memory->total - memory->reserved - memory->free;
  return 0;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *list) {
  MAY_FAIL();
  struct holder holders[MAX_HOLDERS];
  unsigned room = *count;
  *count = list_holders(index_of(device), holders);
  if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
  for (unsigned i = 0; i < *count; i++)
    list[i] = (nvmlProcessInfo_t){holders[i].pid + machine()->pid_offset, holders[i].bytes, ~0u, ~0u};
  return 0;
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *list) {
  return *count = 0;
}

/* What TensorFlow 2.22 asks before it lists a GPU. */

#define ANSWERS(name, value)                                 \
  nvmlReturn_t name(nvmlDevice_t device, unsigned *answer) { \
    *answer = value;                                         \
    return 0;                                                \
  }
ANSWERS(nvmlDeviceGetIndex, index_of(device))
ANSWERS(nvmlDeviceGetMinorNumber, index_of(device))
ANSWERS(nvmlDeviceGetCurrPcieLinkGeneration, 3)
ANSWERS(nvmlDeviceGetMaxPcieLinkGeneration, 3)
ANSWERS(nvmlDeviceGetCurrPcieLinkWidth, 16)
ANSWERS(nvmlDeviceGetMaxPcieLinkWidth, 16)

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t *active) {
  *active = NVML_FEATURE_DISABLED;
  return 0;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields) {
  while (count--) {
    fields[count].valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
    fields[count].nvmlReturn = NVML_SUCCESS;
    fields[count].value.ullVal = 0;
  }
  return 0;
}
