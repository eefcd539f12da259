/* The input is a config file. */
#include "support.h"

#include "config/config.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct config config;
    struct error err = { 0 };

    config_init(&config);

    const struct config before = config;
    int rc = config_parse(&config, "fuzz.yaml", (const char *)data, size, &err);

    if (rc) {
        REQUIRE(text_after(err.message, "fuzz.yaml:"));
        REQUIRE(config.interval_ns == before.interval_ns);
        REQUIRE(config.groups.count == before.groups.count);
        REQUIRE(config.sinks.count == before.sinks.count);
    }
    if (fuzz_succeeded(rc, &err)) {
        REQUIRE(config.interval_ns > 0);
        VECTOR_FOR_EACH(sink, &config.sinks)
            REQUIRE(*sink->name && !strncasecmp(sink->url, "http", 4) && sink->timeout_ns > 0);
    }
    config_free(&config);
    return 0;
}
