/* A result file of the Marker API. What is read must survive being written and read again. */
#include "support.h"

#include "groups/metrics/marker_file.h"

#include <string.h>

static bool rewrite(const char *bytes, size_t length, struct buffer *out)
{
    struct marker_results results = { 0 };
    struct error err = { 0 };
    bool read = fuzz_succeeded(marker_file_parse(&results, "file", bytes, length, &err), &err);

    marker_file_format(&results, 1, 1, out);
    arena_free(&results.arena);
    return read;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer first = { 0 }, second = { 0 };

    rewrite((const char *)data, size, &first);
    REQUIRE(rewrite(first.data, first.length, &second));
    REQUIRE(!strcmp(first.data, second.data));
    buffer_free(&first);
    buffer_free(&second);
    return 0;
}
