/* The parts of a publication. Each declares its series once for a CPU counters, returning NULL if
 * the builder has failed, and then fills them in after every rotation without allocating. Each also
 * lists all that it can ever declare, for `hpmon metrics`. */
#pragma once

#include "agent/exporters.h"
#include "agent/gpus/gpus.h"
#include "agent/host_watch.h"
#include "agent/lending/lender.h"
#include "agent/series/builder.h"
#include "agent/series/outputs.h"

/* A rotation that has ended. Its counts are in the CPU counters's session. */
struct window {
    const struct cpu_counters *cpu_counters;
    double seconds;
    const struct exporters *exporters;
    bool reload_failed;
    struct job_tracker *jobs;
    const struct lender *lender;
    const struct host_watch *host_watch;
    const struct gpus *gpus;
};

/* One line of that list. The labels are separated by commas. */
void family_print(const struct family *family, const char *labels);

/* hpmon_node_, hpmon_socket_ and hpmon_cpu_ */
void metric_series_list(void);
struct metric_series *metric_series_declare(struct series_builder *builder,
                                            const struct outputs *outputs);
void metric_series_fill(const struct metric_series *series, const struct window *window,
                        struct snapshot *snapshot);

struct family measured_seconds_family(const char *scope_name);

/* hpmon_job_, as an annex. Filling it has the tracker look for jobs and tells its observer; it
 * allocates when the jobs have changed. The config is borrowed. */
void job_series_list(void);
struct job_series *job_series_declare(struct series_builder *builder,
                                      const struct outputs *outputs);
void job_series_fill(struct job_series *series, const struct window *window,
                     struct snapshot *snapshot);
void job_series_close(struct job_series *series); /* accepts NULL */

/* What the host collectors have read, and hpmon_collector_, as an annex. Filling it allocates when
 * devices have come or gone. The config is borrowed. */
void host_series_list(void);
struct host_series *host_series_declare(struct series_builder *builder);
/* The first step of filling it. Returns the number of series. */
size_t host_series_lay_out(struct host_series *series, const struct host_watch *watch);
void host_series_fill(struct host_series *series, const struct window *window,
                      struct snapshot *snapshot);
void host_series_close(struct host_series *series); /* accepts NULL */

/* hpmon_gpu_, as an annex. Filling it allocates when the GPUs have changed. */
void gpu_series_list(void);
size_t gpu_series_most_per_gpu(void);
struct gpu_series *gpu_series_declare(struct series_builder *builder);
void gpu_series_fill(struct gpu_series *series, const struct window *window,
                     struct snapshot *snapshot);
void gpu_series_close(struct gpu_series *series); /* accepts NULL */

/* hpmon_group_ */
void group_series_list(void);
struct group_series *group_series_declare(struct series_builder *builder);
void group_series_fill(const struct group_series *series, const struct window *window,
                       struct snapshot *snapshot);

/* hpmon_events_total and hpmon_measured_seconds_total, on request */
void event_series_list(void);
struct event_series *event_series_declare(struct series_builder *builder);
void event_series_fill(const struct event_series *series, const struct window *window,
                       struct snapshot *snapshot);

/* hpmon_agent_ and hpmon_build_info */
void self_series_list(void);
struct self_series *self_series_declare(struct series_builder *builder);
void self_series_fill(const struct self_series *series, const struct window *window,
                      struct snapshot *snapshot);
