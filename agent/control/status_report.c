#include "agent/control/status_report.h"

#include "agent/gpus/gpus.h"
#include "agent/report_parts.h"
#include "groups/metrics/status.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static json_t *json_names(const struct names *names)
{
    json_t *array = json_array();

    VECTOR_FOR_EACH(name, names)
        json_add(&array, json_text(*name));
    return array;
}

static json_t *json_config_names(const struct config_names *names)
{
    json_t *array = json_array();

    VECTOR_FOR_EACH(item, names)
        json_add(&array, json_text(item->name));
    return array;
}

static json_t *json_error(const struct error *err)
{
    return json_text(err && err->code ? error_text(err) : NULL);
}

static json_t *json_labels(const struct config *config)
{
    json_t *labels = json_object();

    VECTOR_FOR_EACH(label, &config->labels) {
        if (json_object_set_new(labels, label->key, json_text(label->value))) {
            json_decref(labels);
            return NULL;
        }
    }
    return labels;
}

static json_t *json_listen(const struct listen_address *listen)
{
    struct buffer text = { 0 };

    if (listen->enabled)
        buffer_printf(&text, strchr(listen->host, ':') ? "[%s]:%d" : "%s:%d", listen->host,
                      listen->port);
    return json_pack(
        "{so sb sI so so sI sf so so so so}", "listen", json_buffer(&text), "gzip", listen->gzip,
        "allowed_ranges", (json_int_t)listen->allow.count, "local_users",
        listen->local.all ? json_text("all") : json_names(&listen->local.users), "local_groups",
        json_names(&listen->local.groups), "max_connections", (json_int_t)listen->max_connections,
        "request_timeout_seconds", ns_to_seconds(listen->request_timeout_ns), "cert_file",
        json_text(listen->cert_file), "key_file", json_text(listen->key_file), "client_ca_file",
        json_text(listen->client_ca_file), "password_file", json_text(listen->password_file));
}

static json_t *json_sink_metrics(const struct sink_settings *sink)
{
    if (sink->api != SINK_API_CLUSTERCOCKPIT)
        return json_null();

    json_t *metrics = json_object();
    VECTOR_FOR_EACH(metric, &sink->metrics)
        json_put(&metrics, metric->name,
                 json_pack("{ss sf}", "from", metric->from, "scale", metric->scale));
    return metrics;
}

static json_t *json_sink_settings(const struct sink_settings *sink)
{
    static const char *const apis[] = { [SINK_API_V1] = "v1",
                                        [SINK_API_V2] = "v2",
                                        [SINK_API_V3] = "v3",
                                        [SINK_API_CLUSTERCOCKPIT] = "clustercockpit",
                                        [SINK_API_REMOTE_WRITE] = "remote_write" };

    return json_pack(
        "{so ss so so so so so so sb sf sI so sI sf sI sf sI so so sb}", "url",
        json_text(sink->url), "api", apis[sink->api], "database", json_text(sink->database), "org",
        json_text(sink->org), "retention_policy", json_text(sink->retention_policy), "token_file",
        json_text(sink->token_file), "password_file", json_text(sink->password_file), "ca_file",
        json_text(sink->ca_file), "gzip", sink->gzip, "timeout_seconds",
        ns_to_seconds(sink->timeout_ns), "queue_bytes", (json_int_t)sink->queue_bytes, "spool_dir",
        json_text(sink->spool_dir), "spool_bytes", (json_int_t)sink->spool_bytes, "spread_seconds",
        ns_to_seconds(sink->spread_ns), "batch_points", (json_int_t)sink->batch_points,
        "max_age_seconds", ns_to_seconds(sink->max_age_ns), "backlog_bytes_per_second",
        (json_int_t)sink->backlog_rate, "metrics", json_sink_metrics(sink), "hostname",
        json_text(sink->hostname), "job_tags", sink->job_tags);
}

/* Those of one of the config's two keys. */
static json_t *json_configured_sinks(const struct config *config, bool remote_write)
{
    json_t *sinks = json_array();

    VECTOR_FOR_EACH(sink, &config->sinks)
        if ((sink->api == SINK_API_REMOTE_WRITE) == remote_write)
            json_add(&sinks, json_sink_settings(sink));
    return sinks;
}

static json_t *json_lending(const struct lending_settings *lending)
{
    json_t *uids = json_array();

    VECTOR_FOR_EACH(uid, &lending->exempt_uids)
        json_add(&uids, json_integer(*uid));
    return json_pack("{sb sb sf so so so}", "automatic", lending->automatic, "on_request",
                     lending->on_request, "max_duration_seconds",
                     ns_to_seconds(lending->max_duration_ns), "exempt_programs",
                     json_config_names(&lending->exempt_programs), "exempt_uids", uids,
                     "likwid_lock", json_text(lending->likwid_lock));
}

static json_t *json_jobs(const struct job_settings *jobs)
{
    return json_pack("{sb sb sf so so so}", "enabled", jobs->enabled, "user_label",
                     jobs->user_label, "expire_after_seconds", ns_to_seconds(jobs->expire_after_ns),
                     "cgroup_root", json_text(jobs->cgroup_root), "proc_root",
                     json_text(jobs->proc_root), "pbs_prefix", json_text(jobs->pbs_prefix));
}

static json_t *json_host(const struct host_settings *os)
{
    return json_pack("{sb so so so so so}", "enabled", os->enabled, "exclude_collectors",
                     json_config_names(&os->exclude_collectors), "include_devices",
                     json_names(&os->include_devices), "exclude_devices",
                     json_names(&os->exclude_devices), "proc_root", json_text(os->proc_root),
                     "sys_root", json_text(os->sys_root));
}

/* A config holds the paths of secrets, and never the secrets. */
static json_t *json_config(const struct config *c)
{
    return json_pack(
        "{so sf so so so so sb sb so sb so so sb so so so so so so so so so s{so sI} s{sb sf} s{sb "
        "sb}}",
        "files", json_names(&c->files), "interval_seconds", ns_to_seconds(c->interval_ns), "groups",
        json_config_names(&c->groups), "group_paths", json_names(&c->group_paths), "cpu_paths",
        json_names(&c->cpu_paths), "event_paths", json_names(&c->event_paths), "pack", c->pack,
        "kernel_mode", c->kernel_mode, "cpu_metrics", json_config_names(&c->cpu_metrics),
        "raw_events", c->raw_events, "housekeeping_cpus", json_cpus(&c->housekeeping_cpus),
        "exclude_cpus", json_cpus(&c->exclude_cpus), "exclude_isolated_cpus",
        c->exclude_isolated_cpus, "control_socket", json_text(c->control_socket), "user",
        json_text(c->user), "labels", json_labels(c), "jobs", json_jobs(&c->jobs), "host",
        json_host(&c->host), "lending", json_lending(&c->lending), "prometheus",
        json_listen(&c->listen), "influxdb", json_configured_sinks(c, false), "remote_write",
        json_configured_sinks(c, true), "reports", "dir", json_text(c->reports.dir), "keep",
        (json_int_t)c->reports.keep, "relay", "enabled", c->relay.enabled, "period_seconds",
        ns_to_seconds(c->relay.period_ns), "gpus", "enabled", c->gpus.enabled, "gpm", c->gpus.gpm);
}

static json_t *json_group(const struct group *group, const struct group_health *health)
{
    json_t *cpus = json_object();

    for (enum count_state state = 0; cpus && state < STATE_COUNT; state++) {
        if (health->cpus[state] &&
            json_object_set_new(cpus, state_name(state), json_integer(health->cpus[state]))) {
            json_decref(cpus);
            cpus = NULL;
        }
    }
    return json_pack("{so ss so so}", "name", json_text(group->name), "state",
                     state_name(health->worst), "cpus", cpus, "reason", json_error(health->reason));
}

static json_t *json_collectors(const struct host_watch *watch)
{
    json_t *list = json_array();

    for (size_t i = 0; i < host_collector_count; i++) {
        const struct collector_health *health = &watch->health[i];

        json_add(&list,
                 json_pack("{ss ss so}", "name", host_collectors[i]->name, "state",
                           collector_state_name(health->state), "reason",
                           json_error(collector_is_in_trouble(health) ? &health->reason : NULL)));
    }
    return list;
}

static bool sees_everything(uid_t uid)
{
    return uid == 0 || uid == geteuid();
}

/* A database that refuses a point may quote it, with a job's numbers. */
static json_t *json_sink_error(const char *text, uid_t uid)
{
    return json_text(!*text || sees_everything(uid) ? text : "(only root may read it)");
}

static json_t *json_sink(const struct sink_settings *settings, struct sink *sink, uid_t uid)
{
    const struct sink_stats stats = sink_stats(sink);

    return json_pack(
        "{so so sf sb sI sI sI sI sI sI so so}", "name", json_text(settings->name), "spool_dir",
        json_text(sink_settings(sink)->spool_dir), "backlog_fill_ratio", stats.backlog_fullness,
        "failing", stats.failing, "backlog_points", (json_int_t)stats.backlog_points,
        "queued_bytes", (json_int_t)stats.queued_bytes, "spooled_bytes",
        (json_int_t)stats.spooled_bytes, "sent_points", (json_int_t)stats.points_sent,
        "dropped_points", (json_int_t)stats.points_dropped, "failed_requests",
        (json_int_t)stats.failed_requests, "last_error", json_sink_error(stats.last_error, uid),
        "last_error_timestamp_seconds",
        stats.last_error_wall_ns ? json_integer(stats.last_error_wall_ns / NS_PER_S) : json_null());
}

static json_t *json_loan(const struct loans *loans, const struct loan *loan)
{
    const struct borrower *who = &loan->borrower;
    int64_t age_ns = loans->trees.os->monotonic_ns(loans->trees.os) - loan->since_ns;

    return json_pack("{sI si so so sb sf}", "uid", (json_int_t)who->uid, "pid", who->pid, "program",
                     json_text(who->program), "cpus", json_cpus(&loan->cpus), "requested",
                     loan->requested, "seconds", ns_to_seconds(age_ns));
}

/* Only the oldest are listed, since anybody may ask a hundred times a second. */
static json_t *json_lender(const struct lender *lender, uid_t uid)
{
    enum { MOST_LISTED = 64 };
    const bool sees_all = sees_everything(uid);
    const bool sees_lock = lender->locked && (sees_all || lender->lock_owner == uid);
    struct cpuset cpus = { 0 };
    json_int_t count = 0;
    json_t *list = json_array();

    VECTOR_FOR_EACH(loan, &lender->loans.book) {
        if (loan->expired || (!sees_all && loan->borrower.uid != uid))
            continue;
        cpuset_unite(&cpus, &loan->cpus);
        if (count++ < MOST_LISTED)
            json_add(&list, json_loan(&lender->loans, loan));
    }
    return json_pack("{si so so sI so}", "watched_cpus", lender_watched_cpus(lender),
                     "lock_owner_uid", sees_lock ? json_integer(lender->lock_owner) : json_null(),
                     "cpus", json_cpus(&cpus), "loan_count", count, "loans", list);
}

static json_t *json_gpu_fault(const struct gpu_health *health)
{
    return json_error(gpu_state_is_fault(health->state) ? &health->reason : NULL);
}

static json_t *json_gpus(const struct gpus *gpus)
{
    json_t *drivers = json_array(), *devices = json_array();

    for (enum gpu_vendor vendor = 0; vendor < GPU_VENDOR_COUNT; vendor++) {
        const struct gpu_health *health = &gpus->drivers[vendor].health;

        if (gpus->drivers[vendor].is_present)
            json_add(&drivers,
                     json_pack("{ss ss so}", "vendor", gpu_vendor_name(vendor), "state",
                               gpu_state_name(health->state), "reason", json_gpu_fault(health)));
    }
    for (size_t i = 0; i < gpus_count(gpus); i++) {
        const struct gpu_watch *watch = gpus_watch(gpus, i);
        const struct gpu_identity *id = &watch->reading.identity;

        json_add(&devices,
                 json_pack("{si so so so ss so}", "gpu", (int)i, "model", json_text(id->name),
                           "uuid", json_text(id->uuid), "device", json_text(id->pci_address),
                           "state", gpu_state_name(watch->health.state), "reason",
                           json_gpu_fault(&watch->health)));
    }
    return json_pack("{sb so so}", "holds_driver", gpu_drivers_are_held(), "drivers", drivers,
                     "devices", devices);
}

static json_t *json_pause_left(const struct system_ops *os, int64_t until_ns)
{
    if (!until_ns || until_ns == INT64_MAX)
        return json_null();

    int64_t left_ns = until_ns - os->monotonic_ns(os);
    return json_real(ns_to_seconds(MAX(left_ns, 0)));
}

int status_report(const struct reloader *reloader, struct agent *agent,
                  const struct exporters *exporters, uid_t uid, struct buffer *out,
                  struct error *err)
{
    const struct cpu_counters *cpu_counters = agent_cpu_counters(agent);
    int64_t until_ns = agent_paused_until(agent);
    json_t *groups = json_array(), *sinks = json_array();

    for (size_t i = 0; i < cpu_counters->groups.count; i++)
        json_add(&groups, json_group(cpu_counters->groups.items[i], &cpu_counters->health[i]));
    for (size_t i = 0; i < exporters->sink_count; i++)
        json_add(&sinks, json_sink(&reloader->config->sinks.items[i], exporters->sinks[i], uid));

    json_t *report = json_pack(
        "{ss si so sb so so so so so so so}", "version", HPMON_VERSION, "pid", getpid(), "url",
        json_text(exporters->server ? http_server_url(exporters->server) : NULL), "paused",
        until_ns != 0, "pause_left_seconds", json_pause_left(reloader->call->os, until_ns),
        "reload_error", json_error(&reloader->failure), "config", json_config(reloader->config),
        "groups", groups, "host_collectors", json_collectors(agent_host_watch(agent)), "lending",
        json_lender(agent_lender(agent), uid), "sinks", sinks);
    json_put(&report, "gpus", json_gpus(agent_gpus(agent)));

    char *text = report ? json_dumps(report, JSON_INDENT(2) | JSON_REAL_PRECISION(12)) : NULL;

    json_decref(report);
    if (!text)
        return error_no_memory(err);
    buffer_printf(out, "%s\n", text);
    free(text);
    return 0;
}
