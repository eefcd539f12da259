#include "collectors/gpu/users.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { CGROUPS_BYTES = 16 * PATH_MAX }; /* a line for each hierarchy */

bool gpu_users_have(const struct gpu_users *users, const char *job)
{
    for (size_t i = 0; i < users->count; i++)
        if (!strcmp(users->jobs[i], job))
            return true;
    return false;
}

void gpu_users_find(struct gpu_users *users, const struct gpu_processes *processes,
                    const struct system_ops *os, const struct job_places *places,
                    struct buffer *text)
{
    *users = (struct gpu_users){ .is_known = true };
    for (size_t i = 0; i < processes->count; i++) {
        char path[PATH_MAX], job[JOB_ID_SIZE];

        snprintf(path, sizeof path, "%s/%d/cgroup", places->proc_root, processes->items[i].pid);

        int rc = os->read_file(os, path, CGROUPS_BYTES, text);
        if (rc == -ENOENT || rc == -ESRCH) /* it has exited since the driver listed it */
            continue;
        if (rc)
            users->is_known = false;
        else if (!job_name_of_process(buffer_text(text), places->pbs_prefix, job))
            users->has_outsider = true;
        else if (users->count < GPU_USER_LIMIT && !gpu_users_have(users, job))
            memcpy(users->jobs[users->count++], job, sizeof job);
    }
}
