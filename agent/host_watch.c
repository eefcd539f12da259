#include "agent/host_watch.h"

#include "common/log.h"
#include "common/nearest.h"
#include "common/os/worker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define COMPLAIN_OF_LATENESS_AFTER_NS (5 * NS_PER_S) /* a busy node may starve a thread briefly */
#define SURVEY_TAKES_NS (5 * NS_PER_S)

/* What a worker owns. Only the collectors that work on its thread have a probe. */
struct lane_state {
    struct arena arena; /* holds the options' text */
    struct host_options options;
    struct host_probe *probes[HOST_MAX_COLLECTORS];
};

static void read_lane(void *context)
{
    struct lane_state *state = context;

    for (size_t i = 0; i < host_collector_count; i++)
        if (state->probes[i])
            host_probe_run(state->probes[i]);
}

static void drop_probe(struct lane_state *state, size_t collector)
{
    if (state->probes[collector])
        host_probe_reset(state->probes[collector]);
    free(state->probes[collector]);
    state->probes[collector] = NULL;
}

static void release_lane(void *context)
{
    struct lane_state *state = context;

    for (size_t i = 0; i < host_collector_count; i++)
        drop_probe(state, i);
    arena_free(&state->arena);
    free(state);
}

static const struct worker_ops lane_ops = { "hpmon-host", read_lane, release_lane };

static bool asks_devices(size_t collector)
{
    return host_collectors[collector]->device_folders[0] != NULL;
}

static size_t lane_of(size_t collector)
{
    size_t first_shared = 0;

    while (first_shared < collector && asks_devices(first_shared))
        first_shared++;
    return asks_devices(collector) ? collector : first_shared;
}

static bool is_enabled(const struct host_settings *settings, size_t collector)
{
    VECTOR_FOR_EACH(excluded, &settings->exclude_collectors)
        if (!strcasecmp(excluded->name, host_collectors[collector]->name))
            return false;
    return settings->enabled;
}

static int check_name(const struct config_name *wanted, struct error *err)
{
    struct nearest nearest = { .typed = wanted->name };
    struct buffer all = { 0 };

    for (size_t i = 0; i < host_collector_count; i++)
        if (!strcasecmp(wanted->name, host_collectors[i]->name))
            return 0;
    error_record(err, EINVAL, "%s: there is no host collector \"%.64s\"", wanted->origin,
                 wanted->name);
    for (size_t i = 0; i < host_collector_count; i++) {
        nearest_offer(&nearest, host_collectors[i]->name);
        buffer_printf(&all, "%s%s", i ? ", " : "", host_collectors[i]->name);
    }
    if (!nearest_suggest(&nearest, err))
        error_remedy(err, "there are %s", buffer_text(&all));
    buffer_free(&all);
    return -EINVAL;
}

int host_watch_check(const struct host_settings *settings, struct error *err)
{
    VECTOR_FOR_EACH(excluded, &settings->exclude_collectors)
        if (check_name(excluded, err))
            return -EINVAL;
    return 0;
}

/* In a tree that is not there, every collector would be absent, and so quiet. */
static void check_root(struct host_watch *watch, const char *key, const char *root,
                       const char *usual)
{
    struct arena arena = { 0 };
    struct names entries = { 0 };

    if (!strcmp(root, usual))
        return;

    int rc = watch->os->list_folder(watch->os, root, &arena, &entries);
    if (rc || !entries.count) {
        error_record(&watch->root_fault, ENOENT, "host.%s: %s: %s", key, root,
                     rc ? strerror(-rc) : "the folder is empty");
        error_remedy(&watch->root_fault, "mount the node's %s there", usual);
    }
    arena_free(&arena);
}

void host_watch_configure(struct host_watch *watch, const struct host_settings *settings)
{
    watch->settings = settings;
    watch->look_at_ns = 0;
    watch->root_fault.code = 0;
    if (settings->enabled) {
        check_root(watch, "sys_root", settings->sys_root, "/sys");
        check_root(watch, "proc_root", settings->proc_root, "/proc");
    }
    for (size_t i = 0; i < host_collector_count; i++) {
        struct collector_health *health = &watch->health[i];

        watch->lanes[i].is_configured = false;
        if (!is_enabled(settings, i))
            *health = (struct collector_health){ COLLECTOR_OFF };
        else if (health->state == COLLECTOR_OFF)
            health->state = asks_devices(i) ? COLLECTOR_ABSENT : COLLECTOR_STARTING;
    }
}

static void close_lane(struct lane *lane)
{
    worker_stop(lane->worker);
    *lane = (struct lane){ 0 };
}

void host_watch_close(struct host_watch *watch)
{
    for (size_t i = 0; i < host_collector_count; i++)
        close_lane(&watch->lanes[i]);
    host_probe_reset(&watch->scout);
}

/* A thread that hangs may outlive the config. */
static bool copy_options(struct lane_state *state, const struct host_settings *settings)
{
    struct host_options *options = &state->options;

    arena_free(&state->arena);
    *options = (struct host_options){ arena_copy(&state->arena, settings->proc_root),
                                      arena_copy(&state->arena, settings->sys_root),
                                      .per_cpu = settings->per_cpu };
    return options->proc_root && options->sys_root &&
           names_copy(&state->arena, &options->include_devices, &settings->include_devices) &&
           names_copy(&state->arena, &options->exclude_devices, &settings->exclude_devices);
}

static bool works_in(const struct host_watch *watch, size_t collector, size_t lane)
{
    return lane_of(collector) == lane && watch->health[collector].state != COLLECTOR_OFF;
}

static int configure_lane(struct host_watch *watch, size_t lane, struct error *err)
{
    struct lane_state *state = watch->lanes[lane].state;

    if (!copy_options(state, watch->settings))
        return error_no_memory(err);
    for (size_t i = 0; i < host_collector_count; i++) {
        struct host_probe **probe = &state->probes[i];

        if (!works_in(watch, i, lane))
            drop_probe(state, i);
        else if (*probe)
            host_probe_forget_devices(*probe);
        else if ((*probe = malloc(sizeof **probe)))
            **probe = (struct host_probe){ host_collectors[i], watch->os, &state->options };
        else
            return error_no_memory(err);
    }
    watch->lanes[lane].is_configured = true;
    return 0;
}

static int open_lane(const struct host_watch *watch, struct lane *lane, struct error *err)
{
    if (!(lane->state = calloc(1, sizeof *lane->state)))
        return error_no_memory(err);

    int rc = worker_start(watch->os, &lane_ops, lane->state, &lane->worker, err);
    if (rc)
        release_lane(lane->state);
    return rc;
}

/* A probe that has found nothing rests, but only once that news has been collected. */
static bool is_due(const struct host_watch *watch, const struct lane_state *state, int64_t at_ns)
{
    for (size_t i = 0; i < host_collector_count; i++)
        if (state->probes[i] && (watch->health[i].state != COLLECTOR_ABSENT ||
                                 host_probe_is_due(state->probes[i], at_ns)))
            return true;
    return false;
}

/* A collector that asks devices has no thread until it has shown signs of one. */
static bool is_needed(const struct host_watch *watch, size_t lane)
{
    for (size_t i = lane; i < host_collector_count; i++)
        if (works_in(watch, i, lane) &&
            (watch->lanes[lane].worker || watch->health[i].state != COLLECTOR_ABSENT))
            return true;
    return false;
}

static int ask_lane(struct host_watch *watch, size_t index, int64_t at_ns, struct error *err)
{
    struct lane *lane = &watch->lanes[index];
    int rc = 0;

    if (lane->worker && worker_claim(lane->worker) == WORKER_BUSY)
        return 0;
    if (!is_needed(watch, index)) {
        close_lane(lane);
        return 0;
    }
    if (!lane->worker)
        rc = open_lane(watch, lane, err);
    if (!rc && !lane->is_configured)
        rc = configure_lane(watch, index, err);
    if (rc)
        close_lane(lane);
    else if (is_due(watch, lane->state, at_ns))
        worker_ask(lane->worker, at_ns);
    return rc;
}

static void look_for_devices(struct host_watch *watch)
{
    const struct host_options roots = { watch->settings->proc_root, watch->settings->sys_root };
    struct host_probe *scout = &watch->scout;

    scout->os = watch->os;
    scout->options = &roots;
    for (size_t i = 0; i < host_collector_count; i++) {
        scout->collector = host_collectors[i];
        if (watch->health[i].state == COLLECTOR_ABSENT && asks_devices(i) &&
            !watch->lanes[i].worker && host_probe_has_devices(scout))
            watch->health[i].state = COLLECTOR_STARTING;
    }
    scout->options = NULL;
}

static void fail_lane(struct host_watch *watch, size_t lane, const struct error *err)
{
    for (size_t i = lane; i < host_collector_count; i++) {
        if (works_in(watch, i, lane)) {
            watch->health[i].state = COLLECTOR_FAILED;
            watch->health[i].reason = *err;
        }
    }
}

void host_watch_ask(struct host_watch *watch, int64_t at_ns)
{
    int64_t now_ns = watch->os->monotonic_ns(watch->os);
    struct error err;

    if (now_ns >= watch->look_at_ns) {
        watch->look_at_ns = now_ns + HOST_DISCOVER_EVERY_NS;
        look_for_devices(watch);
    }
    for (size_t lane = 0; lane < host_collector_count; lane++)
        if (ask_lane(watch, lane, at_ns, &err))
            fail_lane(watch, lane, &err);
}

static void note_reading(struct collector_health *health, const struct host_probe *probe)
{
    health->state = !probe->result             ? COLLECTOR_OK
                    : probe->result == -ENOENT ? COLLECTOR_ABSENT
                                               : COLLECTOR_FAILED;
    if (health->state == COLLECTOR_FAILED)
        health->reason = probe->err;
    health->seconds = ns_to_seconds(probe->duration_ns);
    health->samples = &probe->samples;
}

static void note_lateness(struct collector_health *health, int64_t now_ns)
{
    if (health->state != COLLECTOR_LATE)
        health->late_since_ns = now_ns;
    health->state = COLLECTOR_LATE;
    error_record(&health->reason, ETIMEDOUT, "its reading was not ready when the rotation ended");
    error_remedy(&health->reason, "if that lasts, look for a driver that hangs with `dmesg`");
}

static void collect_lane(struct host_watch *watch, size_t index)
{
    const struct lane *lane = &watch->lanes[index];
    enum worker_result result = worker_claim(lane->worker);

    for (size_t i = index; i < host_collector_count; i++) {
        struct collector_health *health = &watch->health[i];

        if (!works_in(watch, i, index))
            continue;
        if (result == WORKER_FRESH && lane->is_configured)
            note_reading(health, lane->state->probes[i]);
        else if (health->state != COLLECTOR_ABSENT || (result == WORKER_BUSY && asks_devices(i)))
            note_lateness(health, watch->os->monotonic_ns(watch->os));
    }
}

void host_watch_collect(struct host_watch *watch)
{
    for (size_t i = 0; i < host_collector_count; i++) {
        watch->health[i].samples = NULL;
        watch->health[i].seconds = NAN;
    }
    for (size_t lane = 0; lane < host_collector_count; lane++)
        if (watch->lanes[lane].worker)
            collect_lane(watch, lane);
}

void host_watch_log(struct host_watch *watch)
{
    int64_t now_ns = watch->os->monotonic_ns(watch->os);

    if (watch->root_fault.code)
        log_warning("%s", error_text(&watch->root_fault));
    watch->root_fault.code = 0;
    for (size_t i = 0; i < host_collector_count; i++) {
        struct collector_health *health = &watch->health[i];
        const char *name = host_collectors[i]->name;
        bool is_bad = health->state == COLLECTOR_FAILED ||
                      (health->state == COLLECTOR_LATE &&
                       now_ns - health->late_since_ns >= COMPLAIN_OF_LATENESS_AFTER_NS);

        if (is_bad && !health->has_complained)
            log_warning("host collector %s: %s", name, error_text(&health->reason));
        if (health->state == COLLECTOR_OK && health->has_complained)
            log_info("host collector %s works again", name);
        if (is_bad || health->state != COLLECTOR_LATE)
            health->has_complained = is_bad;
    }
}

void host_watch_survey(struct host_watch *watch)
{
    int64_t now_ns = watch->os->monotonic_ns(watch->os);

    host_watch_ask(watch, now_ns);
    for (size_t lane = 0; lane < host_collector_count; lane++)
        if (watch->lanes[lane].worker)
            worker_await(watch->lanes[lane].worker, now_ns + SURVEY_TAKES_NS);
    host_watch_collect(watch);
}

bool collector_is_in_trouble(const struct collector_health *health)
{
    return health->state == COLLECTOR_FAILED || health->state == COLLECTOR_LATE;
}

const char *collector_state_name(enum collector_state state)
{
    static const char *const names[] = {
        [COLLECTOR_OFF] = "off", [COLLECTOR_ABSENT] = "absent", [COLLECTOR_STARTING] = "starting",
        [COLLECTOR_OK] = "ok",   [COLLECTOR_FAILED] = "failed", [COLLECTOR_LATE] = "late",
    };

    return names[state];
}
