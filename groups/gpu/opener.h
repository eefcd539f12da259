/* Opens NVIDIA's driver and its GPUs, each on a thread of its own, so that what hangs can be left
 * behind. All waiting shares one time limit. Use from one thread at a time. */
#pragma once

#include "groups/gpu/choice.h"
#include "groups/gpu/reader.h"

#define GPU_PATIENCE_NS (3 * NS_PER_S) /* with a driver that has been opened */

struct gpu_opener;

/* Opens the driver, and no GPU. */
int gpu_opener_open(struct gpu_opener **out, struct error *err);
/* Closes its readers too. What hangs is left behind. Accepts NULL. */
void gpu_opener_close(struct gpu_opener *opener);

size_t gpu_opener_count(const struct gpu_opener *opener);
/* As gpu_visible_indices(), of which the first `needed` are certain. Where UUIDs make that depend
 * on the GPUs, it opens all, and waits until those are certain or every GPU has answered. */
int gpu_opener_indices(struct gpu_opener *opener, const char *visible, size_t needed,
                       struct gpu_numbers *indices, struct error *err);
/* Begins to open a GPU, if that has not begun, and returns at once. */
int gpu_opener_ask(struct gpu_opener *opener, int index, struct error *err);
/* Waits for a GPU that was asked for, by the identity's index, and fills in the rest. The reader
 * stays the opener's. NULL, with the reason, if the GPU cannot be opened. */
struct gpu_reader *gpu_opener_await(struct gpu_opener *opener, struct gpu_identity *identity,
                                    struct error *err);
