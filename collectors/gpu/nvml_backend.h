/* What the files of the NVIDIA backend share. */
#pragma once

#include "collectors/gpu/backend.h"
#include "collectors/gpu/nvml_api.h"

/* The library, with NULL for each call that this driver's version lacks. */
struct nvml {
    void *library;
    bool is_initialized;
#define NV_POINTER(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT(*-parentheses) */
    NV_CALLS(NV_POINTER)
};

#define NV_CALL(nvml, name, ...) ((nvml)->name ? (nvml)->name(__VA_ARGS__) : NV_FUNCTION_NOT_FOUND)

struct nvml_device {
    struct nv_device *handle;
    double peak_bytes_per_second; /* of its memory; NaN if unknown */
};

static inline struct nvml_device *nvml_device(struct gpu *gpu)
{
    return (struct nvml_device *)gpu->device;
}

/* Explains NVML's result, and gives -ENODEV for one which means that the GPU is gone. */
int nvml_error(const struct nvml *nvml, int result, const char *action, struct error *err);
bool nvml_means_lost(int result);

int nvml_take(struct gpu *gpu, gpu_counter_set wanted, struct gpu_sample *sample,
              struct error *err);
void nvml_average(struct gpu *gpu, void *counts_before, void *counts_after, double *values);
