/* Opens NVIDIA's driver and its GPUs, each on a thread of its own, so that what hangs can be left
 * behind. All waiting shares one time limit. Use from one thread at a time. */
#pragma once

#include "collectors/gpu/gpu.h"

/* What is known so far, by NVML's index. A GPU that is not open has a zeroed identity. */
typedef bool gpu_identities_test(const struct gpu_identity *all, size_t count, const void *context);

struct gpu_opener;

/* Opens the driver, and no GPU. */
int gpu_opener_open(struct gpu_opener **out, struct error *err);
/* Close the GPUs that were taken first. A driver that hangs is left behind. Accepts NULL. */
void gpu_opener_close(struct gpu_opener *opener, int64_t patience_ns);

size_t gpu_opener_count(const struct gpu_opener *opener);
/* Copies the identities. Unless they suffice as they are, it opens all GPUs, and waits until they
 * do or every GPU has answered. */
int gpu_opener_identify(struct gpu_opener *opener, gpu_identities_test *suffice,
                        const void *context, struct gpu_identity *all, struct error *err);
/* Begins to open a GPU, if that has not begun, and returns at once. */
void gpu_opener_ask(struct gpu_opener *opener, int index);
/* Waits for a GPU that was asked for, and hands it over. */
int gpu_opener_take(struct gpu_opener *opener, int index, struct gpu **out, struct error *err);
