/* hpmon's command line. */
#include "agent/commands/commands.h"

#include "collectors/perf/kernel_group.h"
#include "common/log.h"
#include "common/nearest.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_CONFIG "/etc/hpmon/hpmon.yaml"

enum flag {
    FLAG_CONFIG,
    FLAG_LISTEN,
    FLAG_INTERVAL,
    FLAG_GROUPS,
    FLAG_SOCKET,
    FLAG_ONCE,
    FLAG_JSON,
    FLAG_HELP,
    FLAG_COUNT
};
#define BIT(flag) (1U << (flag))

static const struct option flags[] = {
    [FLAG_CONFIG] = { "config", required_argument, NULL, FLAG_CONFIG },
    [FLAG_LISTEN] = { "listen", required_argument, NULL, FLAG_LISTEN },
    [FLAG_INTERVAL] = { "interval", required_argument, NULL, FLAG_INTERVAL },
    [FLAG_GROUPS] = { "groups", required_argument, NULL, FLAG_GROUPS },
    [FLAG_SOCKET] = { "socket", required_argument, NULL, FLAG_SOCKET },
    [FLAG_ONCE] = { "once", no_argument, NULL, FLAG_ONCE },
    [FLAG_JSON] = { "json", no_argument, NULL, FLAG_JSON },
    [FLAG_HELP] = { "help", no_argument, NULL, FLAG_HELP },
    [FLAG_COUNT] = { NULL },
};

enum operand_kind {
    OPERAND_NONE,
    OPERAND_OPTIONAL,
    OPERAND_JOB,
    OPERAND_CONFIG,
    OPERAND_COMMAND,
    OPERAND_FACTS
};

static const char *const required[] = { [OPERAND_JOB] = "the id of a job",
                                        [OPERAND_CONFIG] = "a file",
                                        [OPERAND_COMMAND] = "a command to run",
                                        [OPERAND_FACTS] = "the id of a job, and facts" };

static const struct subcommand {
    const char *name, *arguments, *summary;
    int (*run)(const struct invocation *call, struct error *err);
    unsigned flags;
    enum operand_kind operand;
    bool asks_agent; /* it needs of the config only the socket's path */
} commands[] = {
    { "agent",
      "[--config FILE] [--listen HOST:PORT] [--interval TIME] [--groups A,B]\n"
      "              [--socket PATH] [--once]",
      "Measure, serve /metrics and push. --once prints one rotation instead.", command_agent,
      BIT(FLAG_CONFIG) | BIT(FLAG_LISTEN) | BIT(FLAG_INTERVAL) | BIT(FLAG_GROUPS) |
          BIT(FLAG_SOCKET) | BIT(FLAG_ONCE) },
    { "status", "[--json] [--config FILE] [--socket PATH]",
      "Show the agent's config, groups, host collectors, GPUs, loans and sinks.", command_status,
      BIT(FLAG_JSON) | BIT(FLAG_CONFIG) | BIT(FLAG_SOCKET), .asks_agent = true },
    { "job", "[--json] [--config FILE] [--socket PATH] ID",
      "Report what a job did on this node, while it runs or afterwards.", command_job,
      BIT(FLAG_JSON) | BIT(FLAG_CONFIG) | BIT(FLAG_SOCKET), OPERAND_JOB, .asks_agent = true },
    { "describe", "[--config FILE] [--socket PATH] ID NAME=VALUE...",
      "Tell the agent a job's uid, account, partition, array, cpu_count or gpus.", command_describe,
      BIT(FLAG_CONFIG) | BIT(FLAG_SOCKET), OPERAND_FACTS, .asks_agent = true },
    { "pause", "[--config FILE] [--socket PATH] [TIME]",
      "Have the agent release every counter and GPU, for a time or until resumed.", command_pause,
      BIT(FLAG_CONFIG) | BIT(FLAG_SOCKET), OPERAND_OPTIONAL, .asks_agent = true },
    { "resume", "[--config FILE] [--socket PATH]", "End a pause.", command_resume,
      BIT(FLAG_CONFIG) | BIT(FLAG_SOCKET), .asks_agent = true },
    { "lend", "[--config FILE] [--socket PATH] -- COMMAND...",
      "Run a profiler, with the core counters of its cpuset left to it.", command_lend,
      BIT(FLAG_CONFIG) | BIT(FLAG_SOCKET), OPERAND_COMMAND, .asks_agent = true },
    { "check-config", "FILE", "Check a config, and print its rotation plan and number of series.",
      command_check_config, 0, OPERAND_CONFIG },
    { "groups", "[--config FILE] [NAME]", "List the performance groups, or explain one.",
      command_groups, BIT(FLAG_CONFIG), OPERAND_OPTIONAL },
    { "metrics", "", "List every series: name, type, labels and meaning, separated by tabs.",
      command_metrics },
    { "doctor", "[--json] [--config FILE]", "Say what counts on this node, and what to change.",
      command_doctor, BIT(FLAG_JSON) | BIT(FLAG_CONFIG) },
    { "verify", "[--json] [--config FILE]", "Check the metrics against work of known counts.",
      command_verify, BIT(FLAG_JSON) | BIT(FLAG_CONFIG) },
};

struct arguments {
    const struct subcommand *command;
    const char *values[FLAG_COUNT]; /* "" for a flag without one; NULL if not given */
    const char *operand;
    char **words; /* of a command to run, or a job's id and facts */
};

static void print_usage(FILE *out, const struct subcommand *only)
{
    fputs("Usage:\n", out);
    for (const struct subcommand *c = commands; c < commands + COUNT_OF(commands); c++)
        if (!only || c == only)
            fprintf(out, "  hpmon %s%s%s\n      %s\n", c->name, *c->arguments ? " " : "",
                    c->arguments, c->summary);
    if (!only)
        fputs("  hpmon --version\n", out);
    fputs("\nWithout --config, " DEFAULT_CONFIG " is read if it exists. The files of the folder\n"
          "conf.d beside the config override it.\n",
          out);
}

static int unknown_flag(const struct subcommand *command, const char *typed, struct error *err)
{
    struct nearest nearest = { .typed = typed + strspn(typed, "-") };

    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        if (command->flags & BIT(flag))
            nearest_offer(&nearest, flags[flag].name);
    error_record(err, EINVAL, "%s has no option %s", command->name, typed);
    if (nearest.count)
        return error_remedy(err, "did you mean --%s?", nearest.best[0]);
    return error_remedy(err, "see `hpmon %s --help`", command->name);
}

static int parse_arguments(const struct subcommand *command, int argc, char **argv,
                           struct arguments *arguments, struct error *err)
{
    bool takes_words = command->operand == OPERAND_COMMAND || command->operand == OPERAND_FACTS;

    for (int at = 1, flag; (flag = getopt_long(argc, argv, "-:h", flags, NULL)) != -1;
         at = optind) {
        bool is_operand = argv[at][0] != '-' || !argv[at][1];

        if (is_operand && takes_words) {
            optind = at;
            break;
        }
        if (is_operand && (arguments->operand || command->operand == OPERAND_NONE))
            return error_set(err, EINVAL, "%s does not expect \"%s\"", command->name, optarg);
        if (is_operand)
            arguments->operand = optarg;
        else if (flag == ':')
            return error_set(err, EINVAL, "%s needs a value", argv[at]);
        else if (flag == 'h' || flag == FLAG_HELP)
            arguments->values[FLAG_HELP] = "";
        else if (flag < FLAG_COUNT && command->flags & BIT(flag))
            arguments->values[flag] = optarg ? optarg : "";
        else
            return unknown_flag(command, argv[at], err);
    }
    if (optind < argc && !takes_words)
        return error_set(err, EINVAL, "%s does not expect \"%s\"", command->name, argv[optind]);
    arguments->words = argv + optind;
    if (required[command->operand] && !arguments->operand && optind == argc &&
        !arguments->values[FLAG_HELP])
        return error_set(err, EINVAL, "%s needs %s", command->name, required[command->operand]);
    return 0;
}

static int read_files(struct config *config, const struct arguments *arguments, struct error *err)
{
    const char *named = arguments->command->operand == OPERAND_CONFIG
                            ? arguments->operand
                            : arguments->values[FLAG_CONFIG];
    const char *path = named ? named : DEFAULT_CONFIG;
    bool absent = !named && access(path, F_OK) && errno == ENOENT;
    int rc = absent ? 0 : config_add_file(config, &linux_os, path, err);

    return rc ? rc : config_add_drop_ins(config, &linux_os, path, err);
}

/* An agent runs on when its file is spoilt, and that is when people ask it why. */
static void find_socket(struct config *config, const struct arguments *arguments)
{
    struct error err;

    if (arguments->values[FLAG_SOCKET])
        return;
    if (!arguments->values[FLAG_CONFIG] && control_client_path_is_set())
        config->control_socket = control_client_path();
    else if (read_files(config, arguments, &err))
        log_warning("%s; trying the socket %s, unless --socket names another", error_text(&err),
                    config->control_socket ? config->control_socket : "off");
}

static int configure(struct config *config, const struct arguments *arguments, struct error *err)
{
    static const char *const overrides[FLAG_COUNT] = { [FLAG_LISTEN] = "--listen",
                                                       [FLAG_INTERVAL] = "--interval",
                                                       [FLAG_GROUPS] = "--groups",
                                                       [FLAG_SOCKET] = "--socket" };
    int rc = 0;

    config_init(config);
    if (arguments->command->asks_agent)
        find_socket(config, arguments);
    else
        rc = read_files(config, arguments, err);
    for (enum flag flag = 0; !rc && flag < FLAG_COUNT; flag++)
        if (overrides[flag] && arguments->values[flag])
            rc = config_set_flag(config, overrides[flag], arguments->values[flag], err);
    return rc;
}

static int run(const struct subcommand *command, int argc, char **argv)
{
    struct arguments arguments = { command };
    struct config config;
    struct error err;

    if (parse_arguments(command, argc, argv, &arguments, &err)) {
        log_error("%s", error_text(&err));
        return EXIT_USAGE;
    }
    if (arguments.values[FLAG_HELP]) {
        print_usage(stdout, command);
        return EXIT_SUCCESS;
    }
    if (!command->asks_agent) /* lend passes the limit on */
        raise_descriptor_limit();

    const struct invocation call = { &linux_os,
                                     &config,
                                     arguments.operand,
                                     arguments.values[FLAG_ONCE] != NULL,
                                     arguments.values[FLAG_JSON] != NULL,
                                     configure,
                                     &arguments,
                                     arguments.words };
    int status = configure(&config, &arguments, &err);
    if (!status)
        status = command->run(&call, &err);
    if (status >= 0 && (fflush(stdout) || ferror(stdout)))
        status = error_set(&err, errno, "cannot write the output: %s", strerror(errno));
    if (status < 0)
        log_error("%s", error_text(&err));
    config_free(&config);
    return status < 0 ? EXIT_FAILURE : status;
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    struct nearest nearest = { .typed = name };
    struct error err;

    if (!strcmp(name, "--version"))
        return puts("hpmon " HPMON_VERSION) < 0;
    if (!*name || !strcmp(name, "--help") || !strcmp(name, "-h") || !strcmp(name, "help")) {
        print_usage(*name ? stdout : stderr, NULL);
        return *name ? EXIT_SUCCESS : EXIT_USAGE;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (!strcmp(name, commands[i].name))
            return run(&commands[i], argc - 1, argv + 1);
        nearest_offer(&nearest, commands[i].name);
    }
    error_record(&err, EINVAL, "there is no command %s", name);
    if (!nearest_suggest(&nearest, &err))
        error_remedy(&err, "see `hpmon --help`");
    log_error("%s", error_text(&err));
    return EXIT_USAGE;
}
