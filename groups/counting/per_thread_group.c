#include "groups/counting/per_thread_group.h"

#include "common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_process(const struct system_ops *os, pid_t pid)
{
    struct buffer status = { 0 };
    char path[32], line[32];

    snprintf(path, sizeof path, "/proc/%d/status", pid);
    snprintf(line, sizeof line, "\nTgid:\t%d\n", pid);
    os->read_file(os, path, 4096, &status); /* the line is near the start */

    bool found = strstr(buffer_text(&status), line) != NULL;
    buffer_free(&status);
    return found;
}

int threads_list(struct threads *threads, const struct system_ops *os, pid_t pid)
{
    struct names names = { 0 };
    char folder[32];

    if (!is_process(os, pid))
        return 0;
    snprintf(folder, sizeof folder, "/proc/%d/task", pid);

    int rc = os->list_folder(os, folder, &threads->arena, &names);
    names_sort(&names);
    VECTOR_FOR_EACH(name, &names) {
        uint64_t id;

        if (text_to_u64(*name, 10, &id) && !VECTOR_ADD(&threads->arena, &threads->ids, (pid_t)id))
            return -ENOMEM;
    }
    return rc;
}

bool threads_include(const struct threads *threads, const struct threads *others)
{
    size_t found = 0;

    VECTOR_FOR_EACH(id, &threads->ids) /* both are sorted */
        found += found < others->ids.count && others->ids.items[found] == *id;
    return found == others->ids.count;
}

int per_thread_group_open(struct per_thread_group *per_thread, const struct system_ops *os,
                          const struct kernel_event *events, size_t count,
                          const struct kernel_target *target, const struct threads *threads)
{
    *per_thread = (struct per_thread_group){ 0 };
    if (!threads || !threads->ids.count)
        return kernel_group_open(&per_thread->first, os, events, count, target);
    per_thread->others = calloc(threads->ids.count, sizeof *per_thread->others);
    per_thread->gathered = calloc(1, sizeof *per_thread->gathered);

    struct kernel_target own = *target;
    int rc = per_thread->others && per_thread->gathered ? 0 : -ENOMEM;
    for (size_t i = 0; (!rc || rc == -ESRCH) && i < threads->ids.count; i++) {
        struct kernel_group *group = per_thread->first.count
                                         ? &per_thread->others[per_thread->other_count]
                                         : &per_thread->first;

        own.pid = threads->ids.items[i];
        rc = kernel_group_open(group, os, events, count, &own);
        per_thread->other_count += !rc && group != &per_thread->first;
    }
    if (rc == -ESRCH && per_thread->first.count)
        return 0;
    if (rc)
        per_thread_group_close(per_thread, os);
    return rc;
}

int per_thread_group_switch(struct per_thread_group *per_thread, const struct system_ops *os,
                            bool on)
{
    int rc = kernel_group_switch(&per_thread->first, os, on);

    for (size_t i = 0; !rc && i < per_thread->other_count; i++)
        rc = kernel_group_switch(&per_thread->others[i], os, on);
    return rc;
}

static int gather(struct kernel_group *group, const struct system_ops *os, struct kernel_delta *sum)
{
    struct kernel_delta own = { 0 };
    int rc = kernel_group_read(group, os, &own);

    kernel_delta_add(sum, &own, group->count);
    return rc;
}

int per_thread_group_read(struct per_thread_group *per_thread, const struct system_ops *os,
                          struct kernel_delta *delta)
{
    if (!per_thread->other_count)
        return kernel_group_read(&per_thread->first, os, delta);

    int rc = gather(&per_thread->first, os, per_thread->gathered);

    /* Past a step back too, or the others' next deltas would span two intervals. */
    for (size_t i = 0; (!rc || rc == -ERANGE) && i < per_thread->other_count; i++) {
        int own_rc = gather(&per_thread->others[i], os, per_thread->gathered);

        rc = rc ? rc : own_rc;
    }
    if (rc != -EAGAIN) {
        *delta = *per_thread->gathered;
        *per_thread->gathered = (struct kernel_delta){ 0 };
    }
    return rc;
}

void per_thread_group_close(struct per_thread_group *per_thread, const struct system_ops *os)
{
    kernel_group_close(&per_thread->first, os);
    while (per_thread->other_count)
        kernel_group_close(&per_thread->others[--per_thread->other_count], os);
    free(per_thread->others);
    free(per_thread->gathered);
    per_thread->others = NULL;
    per_thread->gathered = NULL;
}
