#include "groups/gpu/session.h"

#include "common/log.h"
#include "common/os/worker.h"
#include "groups/gpu/opener.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* CUDA puts the fastest GPU first unless it is told otherwise, and NVML cannot say which that is.
 */
static void warn_of_order(const char *visible)
{
    const char *order = getenv("CUDA_DEVICE_ORDER");

    if ((order && !strcmp(order, "PCI_BUS_ID")) || (visible && strstr(visible, "GPU-")))
        return;
    if (gpu_models_differ(&linux_os))
        log_warning("the GPUs are of different models, so CUDA may number them otherwise; "
                    "set CUDA_DEVICE_ORDER=PCI_BUS_ID");
}

static int refuse_number(int number, const char *visible, size_t visible_count, struct error *err)
{
    error_record(err, ENODEV, "there is no GPU %d: the last is %zu", number, visible_count - 1);
    if (visible)
        error_remedy(err, "GPUs are numbered from 0 within " GPU_VISIBLE_VARIABLE "=%.200s",
                     visible);
    return -ENODEV;
}

static int choose_columns(struct gpu_session *session, const char *visible, struct error *err)
{
    struct gpu_numbers *numbers = &session->numbers, indices = { 0 };
    bool takes_all = !numbers->count;
    size_t needed = takes_all ? GPU_LIMIT : 0; /* of CUDA's numbers, from 0 */

    for (size_t i = 0; i < numbers->count; i++)
        needed = MAX(needed, (size_t)numbers->items[i] + 1);

    int rc = gpu_opener_indices(session->opener, visible, needed, &indices, err);
    for (size_t i = 0; !rc && takes_all && i < indices.count; i++)
        rc = gpu_numbers_add(numbers, (int64_t)i, err);
    if (!rc && (!takes_all || visible) && gpu_opener_count(session->opener) > 1)
        warn_of_order(visible);
    for (size_t i = 0; !rc && i < numbers->count; i++) {
        if ((size_t)numbers->items[i] >= indices.count)
            return refuse_number(numbers->items[i], visible, indices.count, err);
        session->columns[i].identity.index = indices.items[numbers->items[i]];
    }
    return rc;
}

/* A GPU that cannot be opened costs only its column. */
static int open_columns(struct gpu_session *session, struct error *err)
{
    bool any_works = false;
    int rc = 0;

    for (size_t i = 0; !rc && i < session->numbers.count; i++)
        rc = gpu_opener_ask(session->opener, session->columns[i].identity.index, err);
    for (size_t i = 0; !rc && i < session->numbers.count; i++) {
        struct gpu_column *column = &session->columns[i];

        column->reader = gpu_opener_await(session->opener, &column->identity, &column->failure);
        any_works |= column->reader != NULL;
    }
    if (rc || any_works)
        return rc;
    *err = session->columns->failure;
    return error_prefix(err, "GPU %d", *session->numbers.items);
}

int gpu_session_open(const struct gpu_numbers *numbers, const char *visible,
                     const struct search_paths *paths, struct gpu_session **out, struct error *err)
{
    struct gpu_session *session = calloc(1, sizeof *session);

    if (!session)
        return error_no_memory(err);
    session->catalogue = gpu_catalogue(&session->arena, paths);
    session->numbers = *numbers;
    session->process = getpid();
    session->stopwatch_arena.mapped = true;

    int rc = gpu_opener_open(&session->opener, err);
    if (rc || (rc = choose_columns(session, visible, err)) || (rc = open_columns(session, err)))
        gpu_session_close(session);
    else
        *out = session;
    return rc;
}

void gpu_session_close(struct gpu_session *session)
{
    if (!session)
        return;
    if (session->process == getpid())
        gpu_opener_close(session->opener);
    arena_free(&session->stopwatch_arena);
    arena_free(&session->arena);
    free(session);
}

static int check_usable(const struct gpu_session *session, const struct group *group,
                        struct error *err)
{
    for (size_t i = 0; i < session->numbers.count; i++)
        if (session->columns[i].identity.has_averages)
            return 0;
    VECTOR_FOR_EACH(event, &group->events)
        if (gpu_counters[gpu_event_counter(*event)].kind != GPU_AVERAGE)
            return 0;
    error_record(err, ENOTSUP, "every event of %s needs GPM, which none of these GPUs has",
                 group->name);
    return error_remedy(err, "GPM came with Hopper; on older GPUs, use UTIL, ENERGY or CLOCK");
}

int gpu_session_add(struct gpu_session *session, const char *text, struct error *err)
{
    struct group *group;
    int rc = gpu_group_lookup(&session->catalogue, text, &group, err);

    if (rc || (rc = check_usable(session, group, err)))
        return rc;
    if (!VECTOR_ADD(&session->arena, &session->groups, group))
        return error_no_memory(err);
    session->wanted |= gpu_group_counters(group);
    return 0;
}

int gpu_session_add_list(struct gpu_session *session, const char *list, struct error *err)
{
    char *rest = arena_copy(&session->arena, list);
    int rc = rest ? 0 : error_no_memory(err);

    for (char *word; !rc && (word = strsep(&rest, "|"));)
        if (*(word = text_trim(word)))
            rc = gpu_session_add(session, word, err);
    return rc || session->groups.count ? rc
                                       : error_set(err, EINVAL, "no group and no event is named");
}

int gpu_session_mark(struct gpu_session *session, size_t mark, struct gpu_interval *intervals)
{
    const struct gpu_request request = { mark, session->wanted, session->running_stopwatches > 0 };
    bool is_ours = session->process == getpid();
    int64_t until_ns = worker_deadline(GPU_PATIENCE_NS);
    int failed = -1;

    for (size_t i = 0; is_ours && i < session->numbers.count; i++)
        if (session->columns[i].reader)
            gpu_reader_ask(session->columns[i].reader, &request);
    for (size_t i = session->numbers.count; i--;) {
        struct gpu_column *column = &session->columns[i];

        intervals[i] = (struct gpu_interval){ 0 };
        if (!is_ours)
            error_record(&column->failure, ECHILD, "the GPU was opened before a fork");
        if (!is_ours || !column->reader ||
            gpu_reader_await(column->reader, until_ns, &intervals[i], &column->failure))
            failed = (int)i;
    }
    return failed;
}
