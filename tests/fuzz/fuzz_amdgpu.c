/* The input is files of /sys, each a line with its path and then its text, between separators. They
 * are laid over those of a sound GPU. */
#include "fake_gpus.h"
#include "support.h"

#include "collectors/gpu/gpu.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILES = 50 };

static void read_gpu(struct gpu *gpu)
{
    struct gpu_sample sample = { 0 };
    struct gpu_processes processes;
    struct error err = { 0 };

    REQUIRE(fuzz_succeeded(gpu_sample_take(gpu, GPU_ALL_COUNTERS, &sample, &err), &err) ==
            sample.is_taken);
    for (int i = 0; i < GPU_COUNTER_COUNT; i++)
        REQUIRE(isnan(sample.values[i]) || (sample.is_taken && isfinite(sample.values[i])));
    if (!fuzz_succeeded(gpu_list_processes(gpu, &processes, &err), &err))
        REQUIRE(!processes.count);
    for (size_t i = 0; i < processes.count; i++)
        REQUIRE(processes.items[i].pid >= 0 && processes.items[i].memory_bytes > 0);
    gpu_sample_free(gpu, &sample);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *input = fuzz_text(data, size), *rest = input;
    struct fake_os *fake = fake_new();
    struct gpu_list *list = NULL;
    struct error err = { 0 };

    fake_gpu(fake, 1, true);
    for (int files = 0; rest && files < MAX_FILES; files++) {
        char *text = strsep(&rest, SEPARATOR);
        const char *path = strsep(&text, "\n");

        fake_write(fake, text, "%.200s", path);
    }
    fuzz_succeeded(gpu_list_open(&fake->os, GPU_AMD, &list, &err), &err);
    for (int i = 0; list && i < gpu_list_count(list); i++) {
        struct gpu *gpu = NULL;

        if (fuzz_succeeded(gpu_open(list, i, &gpu, &err), &err))
            read_gpu(gpu);
        gpu_close(gpu);
    }
    gpu_list_close(list);
    fake_free(fake);
    free(input);
    return 0;
}
