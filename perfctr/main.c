#include "collectors/gpu/gpu.h"
#include "common/log.h"
#include "perfctr/listing/listing.h"
#include "perfctr/run.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Scripts choose their options by LIKWID's version, so under its name this is the one we follow. */
static void print_version(void)
{
    if (!strcmp(program_invocation_short_name, "likwid-perfctr"))
        puts("likwid-perfctr -- Version 5.5.1 (commit: hpmon-" HPMON_VERSION ")");
    else
        puts("hpmon-perfctr -- Version " HPMON_VERSION);
}

static int inform(const struct options *options, struct error *err)
{
    switch (options->action) {
    case ACTION_INFO:
        return listing_info(options, err);
    case ACTION_GROUP_HELP:
        return listing_group_help(options, err);
    case ACTION_LIST_GROUPS:
        return listing_groups(options, err);
    case ACTION_SEARCH_EVENTS:
    case ACTION_LIST_EVENTS:
        return listing_print(options, err);
    case ACTION_VERSION:
        print_version();
        return 0;
    default:
        options_print_help();
        return 0;
    }
}

static int act(const struct options *options, int *status, struct error *err)
{
    if (options->action == ACTION_MEASURE)
        return run_measurement(options, status, err);

    int rc = inform(options, err);
    *status = rc ? EXIT_FAILURE : EXIT_SUCCESS;
    return rc;
}

/* Or a counter would become standard output. The command still finds the stream closed. */
static void occupy_closed_streams(void)
{
    int fd;

    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    close(fd);
}

int main(int argc, char **argv)
{
    struct options options;
    struct error err = { 0 };
    int status = EXIT_FAILURE;

    (void)argc;
    occupy_closed_streams();
    if (options_parse(&options, argv, &err) || act(&options, &status, &err))
        log_error("%s", error_text(&err));
    gpu_prepare_exit();
    return status;
}
