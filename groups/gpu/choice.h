/* Which GPUs a list of numbers means. They are CUDA's numbers, as in LIKWID: CUDA_VISIBLE_DEVICES
 * hides and renumbers GPUs for CUDA, but not for NVML. */
#pragma once

#include "collectors/gpu/gpu.h"

#define GPU_VISIBLE_VARIABLE "CUDA_VISIBLE_DEVICES"

struct gpu_numbers {
    int items[GPU_LIMIT];
    size_t count;
};

/* -EINVAL for a number that is out of range, or there already. */
int gpu_numbers_add(struct gpu_numbers *numbers, int64_t number, struct error *err);
/* Appends those of a list such as "3,0-1". */
int gpu_numbers_parse(struct gpu_numbers *numbers, const char *text, struct error *err);

/* NVML's index for each of CUDA's numbers. `visible` is the variable's value, or NULL. A GPU that
 * could not be opened has a zeroed identity. Fails if none is visible. */
int gpu_visible_indices(const char *visible, const struct gpu_identity *all, size_t count,
                        struct gpu_numbers *indices, struct error *err);
/* Whether the first `needed` numbers are certain, whatever the GPUs with zeroed identities are.
 * Only UUIDs make that depend on any identity. */
bool gpu_visible_is_certain(const char *visible, const struct gpu_identity *all, size_t count,
                            size_t needed);

/* Whether NVIDIA's driver has GPUs of different models. It asks sysfs, and so cannot hang. */
bool gpu_models_differ(const struct system_ops *os);
