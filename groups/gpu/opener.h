/* Opens NVIDIA's driver and its GPUs, each on a thread of its own, so that what hangs can be left
 * behind. All waiting shares one time limit. Use from one thread at a time. */
#pragma once

#include "groups/gpu/choice.h"

struct gpu_opener;

/* Opens the driver, and no GPU. */
int gpu_opener_open(struct gpu_opener **out, struct error *err);
/* Close the GPUs that were taken first. A driver that hangs is left behind. Accepts NULL. */
void gpu_opener_close(struct gpu_opener *opener, int64_t patience_ns);

size_t gpu_opener_count(const struct gpu_opener *opener);
/* As gpu_visible_indices(), of which the first `needed` are certain. Where UUIDs make that depend
 * on the GPUs, it opens all, and waits until those are certain or every GPU has answered. */
int gpu_opener_indices(struct gpu_opener *opener, const char *visible, size_t needed,
                       struct gpu_numbers *indices, struct error *err);
/* Begins to open a GPU, if that has not begun, and returns at once. */
void gpu_opener_ask(struct gpu_opener *opener, int index);
/* Waits for a GPU that was asked for, and hands it over. */
int gpu_opener_take(struct gpu_opener *opener, int index, struct gpu **out, struct error *err);
