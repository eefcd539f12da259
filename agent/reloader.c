#include "agent/reloader.h"

#include "common/log.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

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
    const struct host *host = reloader->call->host;
    const struct cpuset *cpus = &to->housekeeping_cpus;
    struct arena arena = { 0 };
    struct names threads = { 0 };

    if (cpuset_equal(&from->housekeeping_cpus, cpus))
        return 0;
    if (!cpuset_count(cpus))
        cpus = &reloader->first_cpus;

    int rc = host->list_folder(host, "/proc/self/task", &arena, &threads);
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

    *reloader = (struct reloader){ call, call->config };
    if (sched_getaffinity(0, sizeof cpus->words, (cpu_set_t *)reloader->first_cpus.words))
        return error_set(err, errno, "cannot read the CPU affinity: %s", strerror(errno));
    return cpuset_count(cpus) ? move_thread(0, cpus, err) : 0;
}

void reloader_close(struct reloader *reloader)
{
    for (size_t i = 0; i < COUNT_OF(reloader->slots); i++)
        config_free(&reloader->slots[i]);
}

/* These need the privileges that the agent gave up. */
static int refuse_change(const char *key, const char *old, const char *new, struct error *err)
{
    if (old && new ? !strcmp(old, new) : old == new)
        return 0;
    error_record(err, EINVAL, "%s cannot change while the agent runs", key);
    return error_remedy(err, "restart it");
}

/* The agent goes last, since it cannot be put back. */
static int switch_endpoint_and_agent(const struct config *old, const struct config *next,
                                     struct agent *agent, struct outlets *outlets,
                                     struct error *err)
{
    struct error undoing;
    int rc = outlets_reload_endpoint(outlets, next, err);

    if (rc)
        return rc;
    rc = agent_reload(agent, next, err);
    if (rc && outlets_reload_endpoint(outlets, old, &undoing))
        log_error("the endpoint keeps the new settings: %s", error_text(&undoing));
    return rc;
}

/* The sinks hold data, so they learn of the change only when nothing can refuse it any more. */
static int switch_over(struct reloader *reloader, struct agent *agent, struct outlets *outlets,
                       const struct config *next, struct error *err)
{
    const struct config *old = reloader->config;
    struct sinks_change change = { 0 };
    struct error undoing;
    int rc = move_all_threads(reloader, old, next, err);

    if (!rc)
        rc = outlets_prepare_sinks(outlets, next, &change, err);
    if (!rc)
        rc = switch_endpoint_and_agent(old, next, agent, outlets, err);
    if (!rc) {
        outlets_commit_sinks(outlets, &change);
        reloader->config = next;
        return 0;
    }
    outlets_abandon_sinks(outlets, &change);
    if (move_all_threads(reloader, next, old, &undoing))
        log_error("%s", error_text(&undoing));
    return rc;
}

void reloader_run(struct reloader *reloader, struct agent *agent, struct outlets *outlets)
{
    const struct config *old = reloader->config;
    struct config *next = &reloader->slots[old == reloader->slots];
    struct error err;

    int rc = reloader->call->configure(next, reloader->call->arguments, &err);
    if (!rc)
        rc = refuse_change("user", old->user, next->user, &err);
    if (!rc)
        rc = refuse_change("control_socket", old->control_socket, next->control_socket, &err);
    if (!rc)
        rc = refuse_change("reports.dir", old->reports.dir, next->reports.dir, &err);
    if (!rc)
        rc = outlets_check(next, &err);
    if (!rc)
        rc = switch_over(reloader, agent, outlets, next, &err);
    for (size_t i = 0; i < COUNT_OF(reloader->slots); i++)
        if (&reloader->slots[i] != reloader->config)
            config_free(&reloader->slots[i]);
    reloader->failure = rc ? err : (struct error){ 0 };
    agent_note_reload(agent, !rc);
    if (rc)
        log_error("keeping the old config: %s", error_text(&err));
    else
        log_info("reloaded");
}
