#include "groups/counting/per_thread_group.h"

#include "common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_process(const struct host *host, pid_t pid)
{
    struct buffer status = { 0 };
    char path[32], line[32];

    snprintf(path, sizeof path, "/proc/%d/status", pid);
    snprintf(line, sizeof line, "\nTgid:\t%d\n", pid);
    host->read_file(host, path, 4096, &status); /* the line is near the start */

    bool found = strstr(buffer_text(&status), line) != NULL;
    buffer_free(&status);
    return found;
}

int threads_list(struct threads *threads, const struct host *host, pid_t pid)
{
    struct names names = { 0 };
    char folder[32];

    arena_free(&threads->arena);
    *threads = (struct threads){ 0 };
    if (!is_process(host, pid))
        return 0;
    snprintf(folder, sizeof folder, "/proc/%d/task", pid);

    int rc = host->list_folder(host, folder, &threads->arena, &names);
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

int crew_open(struct crew *crew, const struct host *host, const struct kernel_event *events,
              size_t count, const struct kernel_target *target, const struct threads *threads)
{
    *crew = (struct crew){ 0 };
    if (!threads || !threads->ids.count)
        return kernel_group_open(&crew->first, host, events, count, target);
    crew->others = calloc(threads->ids.count, sizeof *crew->others);
    crew->gathered = calloc(1, sizeof *crew->gathered);

    struct kernel_target own = *target;
    int rc = crew->others && crew->gathered ? 0 : -ENOMEM;
    for (size_t i = 0; (!rc || rc == -ESRCH) && i < threads->ids.count; i++) {
        struct kernel_group *group =
            crew->first.count ? &crew->others[crew->other_count] : &crew->first;

        own.pid = threads->ids.items[i];
        rc = kernel_group_open(group, host, events, count, &own);
        crew->other_count += !rc && group != &crew->first;
    }
    if (rc == -ESRCH && crew->first.count)
        return 0;
    if (rc)
        crew_close(crew, host);
    return rc;
}

int crew_switch(struct crew *crew, const struct host *host, bool on)
{
    int rc = kernel_group_switch(&crew->first, host, on);

    for (size_t i = 0; !rc && i < crew->other_count; i++)
        rc = kernel_group_switch(&crew->others[i], host, on);
    return rc;
}

static int gather(struct kernel_group *group, const struct host *host, struct kernel_delta *sum)
{
    struct kernel_delta own = { 0 };
    int rc = kernel_group_read(group, host, &own);

    kernel_delta_add(sum, &own, group->count);
    return rc;
}

int crew_read(struct crew *crew, const struct host *host, struct kernel_delta *delta)
{
    if (!crew->other_count)
        return kernel_group_read(&crew->first, host, delta);

    int rc = gather(&crew->first, host, crew->gathered);

    /* Past a step back too, or the others' next deltas would span two intervals. */
    for (size_t i = 0; (!rc || rc == -ERANGE) && i < crew->other_count; i++) {
        int own_rc = gather(&crew->others[i], host, crew->gathered);

        rc = rc ? rc : own_rc;
    }
    if (rc != -EAGAIN) {
        *delta = *crew->gathered;
        *crew->gathered = (struct kernel_delta){ 0 };
    }
    return rc;
}

void crew_close(struct crew *crew, const struct host *host)
{
    kernel_group_close(&crew->first, host);
    while (crew->other_count)
        kernel_group_close(&crew->others[--crew->other_count], host);
    free(crew->others);
    free(crew->gathered);
    crew->others = NULL;
    crew->gathered = NULL;
}
