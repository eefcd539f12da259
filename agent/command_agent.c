/* hpmon agent: the process around the measuring loop. */
#include "agent/commands.h"

#include "agent/agent.h"
#include "common/log.h"
#include "exporters/prometheus.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define FIRST_ROTATION_NS NS_PER_S

/* Before any thread starts, so that all of them inherit it. */
static int keep_to_housekeeping_cpus(const struct cpuset *cpus, struct error *err)
{
    if (!cpuset_count(cpus) ||
        !sched_setaffinity(0, sizeof cpus->words, (const cpu_set_t *)cpus->words))
        return 0;
    error_record(err, errno, "cannot run on the housekeeping_cpus: %s", strerror(errno));
    return error_remedy(err, "name a CPU that is online and in the agent's cpuset");
}

static int open_stop_signals(struct error *err)
{
    sigset_t stop;

    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigaddset(&stop, SIGINT);
    sigprocmask(SIG_BLOCK, &stop, NULL);

    int fd = signalfd(-1, &stop, SFD_CLOEXEC);
    return fd >= 0 ? fd : error_set(err, errno, "cannot wait for signals: %s", strerror(errno));
}

/* NULL when a signal says to stop. */
static struct snapshot *next_snapshot(struct agent *agent, const struct host *host, int stop_fd)
{
    struct snapshot *snapshot = NULL;

    while (!snapshot && !host->wait(host, agent_deadline(agent), stop_fd))
        snapshot = agent_advance(agent);
    return snapshot;
}

static int print_one_rotation(struct agent *agent, const struct invocation *call, int stop_fd,
                              struct error *err)
{
    struct buffer page = { 0 };

    agent_start(agent, call->config->interval_ns);

    struct snapshot *snapshot = next_snapshot(agent, call->host, stop_fd);
    int rc = snapshot && prometheus_render(snapshot, &page) ? error_no_memory(err) : 0;
    if (!rc)
        fputs(buffer_text(&page), stdout);
    buffer_free(&page);
    snapshot_release(snapshot);
    return rc;
}

static int serve(struct agent *agent, struct outlets *outlets, const struct invocation *call,
                 int stop_fd, struct error *err)
{
    signal(SIGPIPE, SIG_IGN); /* a log that nobody reads any more must not end the agent */

    int rc = outlets_start(outlets, call->config, err);
    if (rc)
        return rc;
    agent_start(agent, MIN(call->config->interval_ns, FIRST_ROTATION_NS));
    for (struct snapshot *snapshot; (snapshot = next_snapshot(agent, call->host, stop_fd));) {
        outlets_publish(outlets, snapshot);
        snapshot_release(snapshot);
    }
    log_info("stopping");
    return 0;
}

int command_agent(const struct invocation *call, struct error *err)
{
    struct outlets outlets = { 0 };
    struct agent *agent = NULL;
    int stop_fd = open_stop_signals(err);

    if (stop_fd < 0)
        return stop_fd;

    int rc = keep_to_housekeeping_cpus(&call->config->housekeeping_cpus, err);
    if (!rc)
        rc = agent_open(call->host, call->config, &outlets, &agent, err);
    if (!rc)
        rc = call->once ? print_one_rotation(agent, call, stop_fd, err)
                        : serve(agent, &outlets, call, stop_fd, err);
    agent_close(agent);
    outlets_stop(&outlets);
    close(stop_fd);
    return rc;
}
