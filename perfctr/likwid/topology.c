/* likwid-topology. */
#include "perfctr/likwid/topology.h"

#include "common/log.h"
#include "perfctr/results/output.h"

#include <getopt.h>
#include <stdlib.h>

static const char help[] = "Usage: likwid-topology [OPTION]...\n"
                           "Prints this node's CPUs, caches and NUMA nodes.\n\n"
                           "  -c, --caches    add each cache's geometry\n"
                           "  -g              add a drawing of each socket\n"
                           "  -O              print CSV, without the drawing\n"
                           "  -h, --help      print this text\n"
                           "  -v, --version   print the version\n";

static int describe(struct topology_style style, bool draw, struct buffer *out, struct error *err)
{
    struct machine *machine = NULL;
    struct cpu_scope scope;
    int rc = machine_open(&linux_os, &(struct search_paths){ 0 }, &machine, err);

    if (!rc)
        rc = cpu_list_scope(&scope, 0, &machine->cpus, err);
    if (!rc)
        rc = machine_topology(machine, &scope.topology, err);
    if (!rc)
        topology_text(machine, &scope, style, out);
    if (!rc && draw && !style.csv)
        topology_draw(scope.topology, out);
    machine_close(machine);
    return rc;
}

static int answer(int argc, char **argv, struct buffer *out, struct error *err)
{
    static const struct option names[] = {
        { "caches", no_argument, NULL, 'c' },
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'v' },
        { 0 },
    };
    struct topology_style style = { 0 };
    bool draw = false;

    for (int option; (option = getopt_long(argc, argv, "cgOhv", names, NULL)) != -1;) {
        if (option == '?')
            return error_set(err, EINVAL, "likwid-topology -h lists the options");
        if (option == 'h' || option == 'v') {
            buffer_add(out,
                       option == 'h' ? help : "likwid-topology -- Version " HPMON_VERSION "\n");
            return 0;
        }
        style.cache_details |= option == 'c';
        style.csv |= option == 'O';
        draw |= option == 'g';
    }
    if (optind < argc)
        return error_set(err, EINVAL, "\"%.40s\" is not an option", argv[optind]);
    return describe(style, draw, out, err);
}

int main(int argc, char **argv)
{
    struct buffer text = { 0 };
    struct error err = { 0 };

    if (!answer(argc, argv, &text, &err) && !output_print(&text, &err))
        return EXIT_SUCCESS;
    log_error("%s", error_text(&err));
    return EXIT_FAILURE;
}
