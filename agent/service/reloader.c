#include "agent/service/reloader.h"

#include "common/log.h"
#include "common/os/worker.h"
#include "exporters/http/listener.h"

#include <netdb.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A config, and the worker that reads it. */
struct loaded_config {
    struct invocation call;
    int ready_fd;
    struct worker *worker;
    char old_host[256]; /* of the endpoint; empty if there is none */
    uint16_t old_port;
    struct addrinfo *addresses; /* of a new one */
    struct config config;
    struct error failure;
};

static int move_thread(pid_t thread, const struct cpuset *cpus, struct error *err)
{
    if (!sched_setaffinity(thread, sizeof cpus->words, (const cpu_set_t *)cpus->words) ||
        errno == ESRCH)
        return 0;
    error_record(err, errno, "cannot run on the housekeeping_cpus: %s", strerror(errno));
    return error_remedy(err, "name a CPU that is online and in the agent's cpuset");
}

static int move_all_threads(const struct reloader *reloader, const struct config *from,
                            const struct config *to, struct error *err)
{
    const struct system_ops *os = reloader->call->os;
    const struct cpuset *cpus = &to->housekeeping_cpus;
    struct arena arena = { 0 };
    struct names threads = { 0 };

    if (cpuset_equal(&from->housekeeping_cpus, cpus))
        return 0;
    if (!cpuset_count(cpus))
        cpus = &reloader->first_cpus;

    int rc = os->list_folder(os, "/proc/self/task", &arena, &threads);
    if (rc)
        error_record(err, -rc, "cannot list the agent's threads: %s", strerror(-rc));
    for (size_t i = 0; !rc && i < threads.count; i++)
        rc = move_thread((pid_t)strtol(threads.items[i], NULL, 10), cpus, err);
    arena_free(&arena);
    return rc;
}

int reloader_open(struct reloader *reloader, const struct invocation *call, struct error *err)
{
    const struct cpuset *cpus = &call->config->housekeeping_cpus;

    *reloader =
        (struct reloader){ call, call->config, .ready_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC) };
    if (reloader->ready_fd < 0)
        return error_set(err, errno, "cannot prepare for reloads: %s", strerror(errno));
    if (sched_getaffinity(0, sizeof cpus->words, (cpu_set_t *)reloader->first_cpus.words))
        return error_set(err, errno, "cannot read the CPU affinity: %s", strerror(errno));
    return cpuset_count(cpus) ? move_thread(0, cpus, err) : 0;
}

static void free_reading(struct loaded_config *reading)
{
    if (!reading)
        return;
    if (reading->addresses)
        freeaddrinfo(reading->addresses);
    config_free(&reading->config);
    free(reading);
}

void reloader_close(struct reloader *reloader)
{
    for (size_t i = 0; i < COUNT_OF(reloader->kept); i++)
        free_reading(reloader->kept[i]);
    if (reloader->reading && !worker_finish(reloader->reading->worker, worker_deadline(NS_PER_S)))
        return; /* it keeps its memory and the descriptor */
    free_reading(reloader->reading);
    if (reloader->call && reloader->ready_fd >= 0)
        close(reloader->ready_fd);
}

/* These need the privileges that the agent gave up. */
static int refuse_change(const char *key, const char *old, const char *new, struct error *err)
{
    if (old && new ? !strcmp(old, new) : old == new)
        return 0;
    error_record(err, EINVAL, "%s cannot change while the agent runs", key);
    return error_remedy(err, "restart the agent");
}

/* The endpoint is the last that can refuse, since it changes at once. */
static int apply(struct reloader *reloader, struct agent *agent, struct exporters *exporters,
                 const struct config *next, struct error *err)
{
    const struct config *old = reloader->config;
    struct sinks_change sinks = { 0 };
    struct agent_change measuring = { 0 };
    struct error undoing;

    if (refuse_change("user", old->user, next->user, err) ||
        refuse_change("control_socket", old->control_socket, next->control_socket, err) ||
        refuse_change("reports.dir", old->reports.dir, next->reports.dir, err))
        return -EINVAL;

    int rc = move_all_threads(reloader, old, next, err);
    if (!rc)
        rc = agent_prepare_reload(agent, next, &measuring, err);
    if (!rc)
        rc = exporters_prepare_sinks(exporters, next, &sinks, err);
    if (!rc)
        rc = exporters_reload_endpoint(exporters, next, err);
    if (!rc) {
        agent_commit_reload(agent, &measuring);
        exporters_commit_sinks(exporters, &sinks);
        reloader->config = next;
        return 0;
    }
    exporters_abandon_sinks(exporters, &sinks);
    agent_abandon_reload(&measuring);
    if (move_all_threads(reloader, next, old, &undoing))
        log_error("%s", error_text(&undoing));
    return rc;
}

/* An endpoint that stays where it is needs no name server. */
static int resolve_endpoint(struct loaded_config *reading, struct error *err)
{
    struct listen_address *listen = &reading->config.listen;

    if (!listen->enabled ||
        (listen->port == reading->old_port && !strcmp(listen->host, reading->old_host)))
        return 0;

    int rc = listener_resolve(listen, &reading->addresses, err);
    listen->resolved = reading->addresses;
    return rc;
}

static void read_config(void *argument)
{
    struct loaded_config *reading = argument;
    struct error err;

    if (reading->call.configure(&reading->config, reading->call.arguments, &err) ||
        exporters_check(&reading->config, &err) || resolve_endpoint(reading, &err))
        reading->failure = err;
    eventfd_write(reading->ready_fd, 1);
}

static void conclude(struct reloader *reloader, struct agent *agent, const struct error *failure)
{
    reloader->failure = failure ? *failure : (struct error){ 0 };
    agent_note_reload(agent, !failure);
    if (failure)
        log_error("keeping the old config: %s", error_text(failure));
    else
        log_info("reloaded");
}

static int start_reading(struct reloader *reloader, struct error *err)
{
    static const struct worker_ops ops = { "hpmon-config", read_config };
    const struct listen_address *listen = &reloader->config->listen;
    struct loaded_config *reading = malloc(sizeof *reading);

    if (!reading)
        return error_no_memory(err);
    *reading =
        (struct loaded_config){ *reloader->call, reloader->ready_fd, .old_port = listen->port };
    snprintf(reading->old_host, sizeof reading->old_host, "%s",
             listen->enabled ? listen->host : "");

    int rc = worker_run(&ops, reading, &reading->worker, err);
    if (rc)
        free(reading);
    else
        reloader->reading = reading;
    return rc;
}

/* The thread that is at work may have read the files before their last edit. */
void reloader_begin(struct reloader *reloader, struct agent *agent)
{
    struct error err;

    reloader->must_read_again = reloader->reading != NULL;
    if (!reloader->reading && start_reading(reloader, &err))
        conclude(reloader, agent, &err);
}

/* The agent borrows one other config at most, so there is a place for the new one. */
static void keep(struct reloader *reloader, const struct agent *agent,
                 struct loaded_config *reading)
{
    struct loaded_config *first = reloader->kept[0];
    struct loaded_config **place = &reloader->kept[first && agent_borrows(agent, &first->config)];

    free_reading(*place);
    *place = reading;
}

void reloader_finish(struct reloader *reloader, struct agent *agent, struct exporters *exporters)
{
    struct loaded_config *reading = reloader->reading;

    if (!reading || eventfd_read(reloader->ready_fd, &(eventfd_t){ 0 }))
        return;
    worker_finish(reading->worker, INT64_MAX);
    reloader->reading = NULL;

    bool failed = reading->failure.code ||
                  apply(reloader, agent, exporters, &reading->config, &reading->failure);
    conclude(reloader, agent, failed ? &reading->failure : NULL);
    if (failed)
        free_reading(reading);
    else
        keep(reloader, agent, reading);
    if (reloader->must_read_again)
        reloader_begin(reloader, agent);
}

bool reloader_is_busy(const struct reloader *reloader)
{
    return reloader->reading != NULL;
}
