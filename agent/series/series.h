/* All series of a snapshot. Those that last as long as a plan are declared once, which gives NULL
 * if the builder has failed, and are filled in after every rotation. Those that come and go are
 * emitted into a part. Each file also lists all that it can ever export, for `hpmon metrics`. */
#pragma once

#include "agent/collect/runner.h"
#include "agent/exporters.h"
#include "agent/jobs/gpu_shares.h"
#include "agent/lending/lender.h"
#include "agent/series/exported_metrics.h"
#include "agent/series/part.h"

/* A rotation that has ended. Its counts are in the CPU counters' session. */
struct finished_rotation {
    const struct cpu_counters *cpu_counters;
    double seconds;
    const struct exporters *exporters;
    bool reload_failed;
    struct job_tracker *jobs;
    const struct lender *lender;
    const struct runner *runner;
    const struct gpu_usage *gpus; /* GPU_LIMIT of them, by number */
    int64_t wall_ns;
};

/* One line of that list. The labels are separated by commas. */
void family_print(const struct family *family, const char *labels);

/* hpmon_node_, hpmon_socket_ and hpmon_cpu_ */
void metric_series_list(void);
struct metric_series *metric_series_declare(struct series_builder *builder,
                                            const struct exported_metrics *exports);
void metric_series_fill(const struct metric_series *series,
                        const struct finished_rotation *finished, struct snapshot *snapshot);

struct family measured_seconds_family(const char *scope_name);

/* hpmon_job_. Emitting them also tells the tracker's observer. The config is borrowed. */
void job_series_list(void);
struct job_series *job_series_declare(struct series_builder *builder,
                                      const struct exported_metrics *exports);
void job_series_emit(const struct job_series *series, struct part_builder *part,
                     const struct finished_rotation *finished);

/* What the host collectors have read, and hpmon_collector_ */
void host_series_list(void);
void host_series_emit(struct part_builder *part, const struct runner *runner);

/* hpmon_gpu_ */
void gpu_series_list(void);
size_t gpu_series_most_per_gpu(void);
void gpu_series_emit(struct part_builder *part, const struct runner *runner,
                     struct running_totals *totals);

/* hpmon_group_ */
void group_series_list(void);
struct group_series *group_series_declare(struct series_builder *builder);
void group_series_fill(const struct group_series *series, const struct finished_rotation *finished,
                       struct snapshot *snapshot);

/* hpmon_events_total and hpmon_measured_seconds_total, on request */
void event_series_list(void);
struct event_series *event_series_declare(struct series_builder *builder);
void event_series_fill(const struct event_series *series, const struct finished_rotation *finished,
                       struct snapshot *snapshot);

/* hpmon_agent_ and hpmon_build_info */
void self_series_list(void);
struct self_series *self_series_declare(struct series_builder *builder);
void self_series_fill(const struct self_series *series, const struct finished_rotation *finished,
                      struct snapshot *snapshot);
