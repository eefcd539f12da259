/* The input is files of /proc and /sys, each a line with its path and then its text, between
 * separators. Every host collector reads them twice. */
#include "support.h"

#include "collectors/host/collector.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_FILES = 100 };

/* Each value has a metric, and that metric's labels. */
static void check_samples(const struct host_probe *probe)
{
    const struct buffer *keys = &probe->samples.keys, *values = &probe->samples.values;
    size_t at = 0;

    for (size_t offset = 0; offset < values->length; offset += sizeof(double)) {
        REQUIRE(at < keys->length);

        size_t metric = (unsigned char)keys->data[at++];
        REQUIRE(metric < probe->collector->metric_count);
        for (size_t i = 0; i < HOST_MAX_LABELS && probe->collector->metrics[metric].labels[i];
             i++) {
            REQUIRE(at < keys->length);
            at += strlen(keys->data + at) + 1;
        }
    }
    REQUIRE(at == keys->length);
}

static void run_twice(struct host_probe *probe)
{
    host_probe_run(probe);
    check_samples(probe);
    REQUIRE(probe->result <= 0);
    REQUIRE(!probe->result || *probe->err.message);

    int result = probe->result;
    size_t key_bytes = probe->samples.keys.length;
    host_probe_run(probe);
    REQUIRE(probe->result == result && probe->samples.keys.length == key_bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct host_options options = { "/proc", "/sys", .per_cpu = true };
    char *input = fuzz_text(data, size), *rest = input;
    struct fake_os *fake = fake_new();

    for (int files = 0; rest && files < MAX_FILES; files++) {
        char *text = strsep(&rest, SEPARATOR);
        const char *path = strsep(&text, "\n");

        fake_write(fake, text, "%.200s", path);
    }
    for (size_t i = 0; i < host_collector_count; i++) {
        struct host_probe probe = { host_collectors[i], &fake->os, &options };

        run_twice(&probe);
        host_probe_reset(&probe);
    }
    fake_free(fake);
    free(input);
    return 0;
}
