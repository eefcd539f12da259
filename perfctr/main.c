#include "common/log.h"
#include "perfctr/listing.h"
#include "perfctr/run.h"

#include <stdio.h>
#include <stdlib.h>

static int act(const struct options *options, int *status, struct error *err)
{
    switch (options->action) {
    case ACTION_MEASURE:
        return run_measurement(options, status, err);
    case ACTION_LIST:
        if (listing_print(options, err))
            return error_negative(err->code);
        break;
    case ACTION_HELP:
        options_print_help();
        break;
    case ACTION_VERSION:
        puts("hpmon-perfctr -- Version " HPMON_VERSION);
        break;
    }
    *status = EXIT_SUCCESS;
    return 0;
}

int main(int argc, char **argv)
{
    struct options options;
    struct error err = { 0 };
    int status = EXIT_FAILURE;

    (void)argc;
    if (options_parse(&options, argv, &err) || act(&options, &status, &err))
        log_error("%s", error_text(&err));
    return status;
}
