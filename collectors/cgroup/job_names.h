/* What the names that batch systems give to cgroups and processes say about a job. */
#pragma once

#include "common/base.h"

#include <sys/types.h>

enum { JOB_ID_SIZE = 80 };
#define JOB_NO_UID ((uid_t)-1)

/* Each is false, and leaves its result alone, for a text that is something else. */
bool job_name_slurm(const char *folder, char id[JOB_ID_SIZE]);  /* job_12 */
bool job_name_sluid(const char *folder, char id[JOB_ID_SIZE]);  /* sEKNKTV3WPV500 */
bool job_name_pbs(const char *folder, char id[JOB_ID_SIZE]);    /* 12[3].server */
bool job_name_stepd(const char *command, char id[JOB_ID_SIZE]); /* slurmstepd: [12.batch] */
bool job_name_uid(const char *folder, uid_t *uid);              /* uid_1000 */
bool job_name_status_uid(const char *status, uid_t *uid); /* the real one, in /proc/PID/status */

/* The folders on the way to a job's. */
bool job_folder_may_lead_on(const char *folder); /* system.slice, but none that a user commands */
bool job_folder_is_slurm_v1(const char *folder); /* slurm_NODE, with a folder for each user */
bool job_folder_is_slurm_v2(const char *folder); /* NODE_slurmstepd.scope */
bool job_folder_is_pbs_list(const char *folder); /* jobid, in PBS's service */

/* The id or SLUID of the job that a process is in, from the text of its /proc/PID/cgroup. */
bool job_name_of_process(const char *cgroups, const char *pbs_prefix, char id[JOB_ID_SIZE]);
