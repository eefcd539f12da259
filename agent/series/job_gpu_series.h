/* The part of a job's series that tells of its GPUs. A job that holds none has none of them. */
#pragma once

#include "agent/jobs/tracker.h"

void job_gpu_series_list(void);
/* Whether hpmon_job_<name> is one of them. */
bool job_gpu_series_have(const char *name);
/* NULL for a job without GPUs, and if the builder has failed. */
struct job_gpu_series *job_gpu_series_declare(struct series_builder *builder, const struct job *job,
                                              const struct labels *of_job);
/* The job must hold the GPUs that it held when they were declared. */
void job_gpu_series_fill(const struct job_gpu_series *series, const struct job *job,
                         const struct job_rotation *rotation, struct snapshot *annex);
