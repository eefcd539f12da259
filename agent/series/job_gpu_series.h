/* The series of a job that tell of its GPUs. A job that holds none has none of them. */
#pragma once

#include "agent/jobs/tracker.h"
#include "agent/series/part.h"

void job_gpu_series_list(void);
/* Whether hpmon_job_<name> is one of them. */
bool job_gpu_series_have(const char *name);
void job_gpu_series_emit(struct part_builder *part, struct job *job, const struct labels *of_job,
                         const struct job_rotation *rotation);
