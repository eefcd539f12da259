#include "likwid/nvmon/marker_run.h"

#include "common/log.h"
#include "common/os/thread.h"
#include "likwid/nvmon/state.h"

#include <stdio.h>
#include <stdlib.h>

/* The driver answers sooner, unless it hangs or an interrupted call has the heap. */
enum { CLOSING_MS = 3000 };

static atomic_uint closed_runs;

/* Under the tool the numbers are the tool's, and there an empty value stands for none. */
static const char *visible_gpus(void)
{
    const char *tools = getenv("HPMON_NVMON_VISIBLE");

    if (!tools)
        return getenv(GPU_VISIBLE_VARIABLE);
    return *tools ? tools : NULL;
}

static int read_environment(struct gpu_run *run, struct error *err)
{
    const char *path = getenv("LIKWID_NVMON_FILEPATH"), *gpus = getenv("LIKWID_NVMON_GPUS");
    const char *sets = getenv("LIKWID_NVMON_EVENTS");
    struct gpu_numbers numbers = { 0 };

    if (!path || !gpus || !sets)
        return -ENODATA;
    if (gpu_numbers_parse(&numbers, gpus, err))
        return error_prefix(err, "LIKWID_NVMON_GPUS");

    int rc = nvmon_open_session(&numbers, visible_gpus(), &run->arena, &run->session, err);
    if (rc)
        return rc;
    if (gpu_session_add_list(run->session, sets, err))
        return error_prefix(err, "LIKWID_NVMON_EVENTS");
    run->region_arena.mapped = true;
    run->tags = arena_array(&run->arena, run->session->groups.count, sizeof *run->tags);
    rc = marker_output_open(&run->output, path, getenv("HPMON_NVMON_FOLDER"), &run->arena, err);
    run->clocks.folder = run->output.folder;
    return run->tags ? rc : error_no_memory(err);
}

void gpu_run_leave_seats(struct gpu_run *run)
{
    VECTOR_FOR_EACH(region, &run->regions)
        seat_leave(&(*region)->seat);
}

static void free_run(struct gpu_run *run)
{
    gpu_run_leave_seats(run);
    column_clocks_close(&run->clocks);
    gpu_session_close(run->session);
    arena_free(&run->region_arena);
    arena_free(&run->arena);
    free(run);
}

static void *close_on_request(void *argument)
{
    struct gpu_run *run = argument;

    while (sem_wait(&run->close_request))
        continue;
    free_run(run);
    closed_runs++;
    return NULL;
}

int gpu_run_open(struct gpu_run **out, struct error *err)
{
    struct gpu_run *run = calloc(1, sizeof *run);
    pthread_t closer;

    if (!run)
        return error_no_memory(err);
    sem_init(&run->close_request, 0, 0);

    int rc = read_environment(run, err);
    if (rc || (rc = thread_start(&closer, close_on_request, run, err))) {
        free_run(run);
        return rc;
    }
    pthread_detach(closer);
    *out = run;
    return 0;
}

void gpu_run_close(struct gpu_run *run)
{
    int64_t until_ns = os_now_ns(&linux_os) + CLOSING_MS * NS_PER_MS;
    unsigned before = closed_runs;

    sem_post(&run->close_request);
    while (closed_runs == before && os_now_ns(&linux_os) < until_ns)
        nanosleep(&(struct timespec){ 0, NS_PER_MS }, NULL);
}

struct gpu_region *gpu_run_find(const struct gpu_run *run, const char *tag)
{
    return map_get(&run->tags[run->active_set], tag);
}

struct gpu_region *gpu_run_register(struct gpu_run *run, const char *tag)
{
    struct arena *arena = &run->region_arena;
    struct gpu_region *region = gpu_run_find(run, tag);

    if (region || !(region = ARENA_NEW(arena, struct gpu_region)))
        return region;
    if (!run->regions.count)
        marker_begin_draft(&run->output);
    *region = (struct gpu_region){ arena_copy(arena, tag), run->active_set,
                                   .stopwatch = gpu_stopwatch_new(run->session) };
    if (run->clocks.folder) /* a process has one call of a region at a time */
        region->seat = seat_take(&run->clocks, marker_key(tag, region->set, 0, 0));
    return region->tag && region->stopwatch && VECTOR_ADD(arena, &run->regions, region) &&
                   map_put(&run->tags[region->set], arena, region->tag, region)
               ? region
               : NULL;
}

static int add_region(struct marker_results *results, const struct gpu_session *session,
                      const struct gpu_region *region, struct error *err)
{
    const struct group *group = session->groups.items[region->set];
    double events[MAX_SET_EVENTS];
    int rc = 0;

    for (size_t i = 0; !rc && region->calls && i < session->numbers.count; i++) {
        const struct gpu_counts *counts = &region->stopwatch->total[i];
        const struct marker_column column = {
            session->numbers.items[i], region->calls, counts->seconds, events,
            .added_seconds = ns_to_seconds(quick_clock_ns(region->added_ticks))
        };

        gpu_counts_events(counts, group, events);
        rc = marker_results_add(results, region->tag, region->set, &column, group->events.count,
                                err);
    }
    return rc;
}

int gpu_run_write(const struct gpu_run *run, const struct marker_output *output)
{
    const struct gpu_session *session = run->session;
    struct marker_results results = { .arena.mapped = true };
    struct error err;
    int rc = 0;

    for (size_t i = 0; !rc && i < run->regions.count; i++)
        rc = add_region(&results, session, run->regions.items[i], &err);
    if (rc ||
        (rc = marker_write(output, &results, session->numbers.count, session->groups.count, &err)))
        log_error("%s", error_text(&err));
    arena_free(&results.arena);
    return rc;
}

void gpu_run_deliver(const struct gpu_run *run)
{
    if (gpu_run_write(run, &run->output))
        return;
    VECTOR_FOR_EACH(item, &run->regions) {
        const struct gpu_region *region = *item;
        char subject[128];

        marker_warn_if_incomplete(region->tag, region->calls > 0, region->stopwatch->running);
        snprintf(subject, sizeof subject, "the region %.100s", region->tag);
        if (region->calls)
            gpu_stopwatch_warn(region->stopwatch, run->session->groups.items[region->set], subject);
    }
}
