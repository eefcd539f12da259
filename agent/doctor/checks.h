/* Between the doctor's files. */
#pragma once

#include "agent/doctor/doctor.h"

/* Says in `text` what it found, and for a warning or a problem, what to change. */
typedef enum finding_level doctor_check(const struct doctor *doctor, struct error *text);

#define FOUND(level, text, ...) (error_record(text, 0, __VA_ARGS__), level)

/* Fills in the findings. Returns false when memory runs out. */
bool doctor_run_checks(struct doctor *doctor);
/* A problem if one of the agent's groups is unsupported, else a warning. */
enum finding_level doctor_unsupported_level(const struct doctor *doctor);
/* A problem if the engine's error stopped one of the agent's groups, a warning if it stopped
 * another group, and else FINDING_OK. */
enum finding_level doctor_cost_of(const struct doctor *doctor, const struct error *cause);

doctor_check doctor_check_pmu, doctor_check_driver, doctor_check_kernel;
struct found_jobs;
/* A warning if a batch system runs of which the scan found no tree. Else it leaves `text` alone. */
enum finding_level doctor_check_job_trees(const struct doctor *d, const struct found_jobs *jobs,
                                          struct error *text);
/* Adds a finding for each kind of collector. False without memory. */
bool doctor_check_collectors(struct doctor *d);

/* Adds the check's ready files to its finding. False without memory. */
bool doctor_offer_files(const struct doctor *d, struct finding *finding);
