/* Gives each job its part of a rotation's counts. Only the declaration allocates. */
#pragma once

#include "agent/jobs/tracker.h"
#include "agent/series/exported_metrics.h"
#include "agent/series/setup.h"

struct job_attribution;

/* The exported metrics must live as long as the CPU counters. NULL if the setup has failed. */
struct job_attribution *job_attribution_declare(struct series_setup *setup,
                                                const struct exported_metrics *exports);
/* Once for each rotation, before its jobs. */
void job_attribution_begin(struct job_attribution *attribution,
                           const struct cpu_counters *cpu_counters, double seconds);
/* Fills in the coverage, the CPUs and one value for each exported metric, all valid until the next
 * call. For a job with no CPU of its own it fills in nothing. */
void job_attribution_measure(struct job_attribution *attribution, const struct job *job,
                             struct job_rotation *rotation);
/* An exported metric of the cores, over the CPUs that the job that was last measured has on one
 * socket. */
double job_attribution_on_socket(struct job_attribution *attribution,
                                 const struct exported_metric *export, int socket);
