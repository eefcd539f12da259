#include "groups/gpu/meter.h"

#include "common/log.h"
#include "common/thread.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATIENCE_MS = 3000 };

/* Every GPU is opened, since a UUID may name any. */
struct opening {
    struct gpu_meter *meter;
    const char *visible;
    size_t count;
    struct gpu *gpus[GPU_LIMIT];
    struct gpu_identity identities[GPU_LIMIT];
    struct error failures[GPU_LIMIT];
    struct error *err;
    int rc;
};

static int64_t deadline_ns(void)
{
    return host_linux.monotonic_ns(&host_linux) + PATIENCE_MS * NS_PER_MS;
}

/* CUDA puts the fastest GPU first unless it is told otherwise, and NVML cannot say which that is.
 */
static void warn_of_order(const struct opening *o)
{
    const char *order = getenv("CUDA_DEVICE_ORDER"), *name = NULL;

    if ((order && !strcmp(order, "PCI_BUS_ID")) || (o->visible && strstr(o->visible, "GPU-")))
        return;
    for (size_t i = 0; i < o->count; i++) {
        if (o->gpus[i] && name && strcmp(name, o->identities[i].name) != 0) {
            log_warning("the GPUs are of different models, so CUDA may number them otherwise; "
                        "set CUDA_DEVICE_ORDER=PCI_BUS_ID");
            return;
        }
        name = o->gpus[i] ? o->identities[i].name : name;
    }
}

static int refuse_number(const struct opening *o, int number, size_t visible_count)
{
    error_record(o->err, ENODEV, "there is no GPU %d: the last is %zu", number, visible_count - 1);
    if (o->visible)
        error_remedy(o->err, "GPUs are numbered from 0 within " GPU_VISIBLE_VARIABLE "=%.200s",
                     o->visible);
    return -ENODEV;
}

static int take_column(struct opening *o, struct gpu_column *column, int index)
{
    *column = (struct gpu_column){ o->identities[index] };
    column->identity.index = index;
    if (!o->gpus[index]) {
        column->failure = o->failures[index];
        return 0;
    }

    int rc = gpu_reader_open(o->gpus[index], &column->reader, o->err);
    if (!rc)
        o->gpus[index] = NULL;
    return rc;
}

static int choose_columns(struct opening *o)
{
    struct gpu_numbers *numbers = &o->meter->numbers, indices;
    int rc = gpu_visible_indices(o->visible, o->identities, o->count, &indices, o->err);
    bool takes_all = !numbers->count, any_works = false;

    for (size_t i = 0; !rc && takes_all && i < indices.count; i++)
        rc = gpu_numbers_add(numbers, (int64_t)i, o->err);
    if (!rc && (!takes_all || o->visible))
        warn_of_order(o);
    for (size_t i = 0; !rc && i < numbers->count; i++) {
        int number = numbers->items[i];

        rc = (size_t)number < indices.count
                 ? take_column(o, &o->meter->columns[i], indices.items[number])
                 : refuse_number(o, number, indices.count);
        any_works |= o->meter->columns[i].reader != NULL;
    }
    if (rc || any_works)
        return rc;
    *o->err = o->meter->columns->failure;
    return error_prefix(o->err, "GPU %d", *numbers->items);
}

/* In a thread, so that those which the driver starts take no signals, while Ctrl-C still works. */
static void *open_gpus(void *opening)
{
    struct opening *o = opening;

    if ((o->rc = gpu_list_open(&host_linux, 1U << GPU_NVIDIA, &o->meter->list, o->err))) {
        error_prefix(o->err, "cannot measure NVIDIA GPUs");
        return NULL;
    }
    o->count = (size_t)gpu_list_count(o->meter->list);
    for (size_t i = 0; i < o->count; i++)
        if (!gpu_open(o->meter->list, (int)i, &o->gpus[i], &o->failures[i]))
            o->identities[i] = *gpu_identity(o->gpus[i]);
    o->rc = choose_columns(o);
    for (size_t i = 0; i < o->count; i++)
        gpu_close(o->gpus[i]);
    return NULL;
}

int gpu_meter_open(const struct gpu_numbers *numbers, const char *visible,
                   const struct search_paths *paths, struct gpu_meter **out, struct error *err)
{
    struct gpu_meter *meter = calloc(1, sizeof *meter);
    struct opening *opening = calloc(1, sizeof *opening);
    int rc = meter && opening ? 0 : error_no_memory(err);
    pthread_t thread;

    if (meter && opening) {
        meter->catalogue = gpu_catalogue(&meter->arena, paths);
        meter->numbers = *numbers;
        meter->process = getpid();
        opening->meter = meter;
        opening->visible = visible;
        opening->err = err;
        if (!(rc = thread_start(&thread, open_gpus, opening, err))) {
            pthread_join(thread, NULL);
            rc = opening->rc;
        }
    }
    free(opening);
    if (rc)
        gpu_meter_close(meter);
    else
        *out = meter;
    return rc;
}

static void *close_list(void *list)
{
    gpu_list_close(list);
    return NULL;
}

/* A driver that hangs now is left behind. */
static void close_driver(struct gpu_list *list)
{
    const struct timespec deadline =
        ns_to_timespec(host_linux.wall_ns(&host_linux) + PATIENCE_MS * NS_PER_MS);
    struct error unused;
    pthread_t thread;

    if (thread_start(&thread, close_list, list, &unused))
        gpu_list_close(list);
    else if (pthread_timedjoin_np(thread, NULL, &deadline))
        pthread_detach(thread);
}

void gpu_meter_close(struct gpu_meter *meter)
{
    if (!meter)
        return;

    int64_t until_ns = deadline_ns();
    bool is_ours = meter->process == getpid(), all_closed = is_ours;
    for (size_t i = 0; is_ours && i < meter->numbers.count; i++)
        if (meter->columns[i].reader)
            all_closed &= gpu_reader_close(meter->columns[i].reader, until_ns);
    if (all_closed && meter->list)
        close_driver(meter->list);
    arena_free(&meter->arena);
    free(meter);
}

static int check_usable(const struct gpu_meter *meter, const struct group *group, struct error *err)
{
    for (size_t i = 0; i < meter->numbers.count; i++)
        if (meter->columns[i].identity.has_averages)
            return 0;
    VECTOR_FOR_EACH(event, &group->events)
        if (gpu_counters[gpu_event_counter(*event)].kind != GPU_AVERAGE)
            return 0;
    error_record(err, ENOTSUP, "every event of %s needs GPM, which none of these GPUs has",
                 group->name);
    return error_remedy(err, "it came with Hopper; before that, use UTIL, ENERGY or CLOCK");
}

int gpu_meter_add(struct gpu_meter *meter, const char *text, struct error *err)
{
    struct group *group;
    int rc = gpu_group_lookup(&meter->catalogue, text, &group, err);

    if (rc || (rc = check_usable(meter, group, err)))
        return rc;
    if (!VECTOR_ADD(&meter->arena, &meter->groups, group))
        return error_no_memory(err);
    meter->wanted |= gpu_group_counters(group);
    return 0;
}

int gpu_meter_add_list(struct gpu_meter *meter, const char *list, struct error *err)
{
    char *rest = arena_copy(&meter->arena, list);
    int rc = rest ? 0 : error_no_memory(err);

    for (char *word; !rc && (word = strsep(&rest, "|"));)
        if (*(word = text_trim(word)))
            rc = gpu_meter_add(meter, word, err);
    return rc || meter->groups.count ? rc
                                     : error_set(err, EINVAL, "it names no group and no event");
}

int gpu_meter_mark(struct gpu_meter *meter, size_t mark, struct gpu_interval *intervals)
{
    const struct gpu_request request = { mark, meter->wanted, meter->running_spans > 0 };
    bool is_ours = meter->process == getpid();
    int64_t until_ns = deadline_ns();
    int failed = -1;

    for (size_t i = 0; is_ours && i < meter->numbers.count; i++)
        if (meter->columns[i].reader)
            gpu_reader_ask(meter->columns[i].reader, &request);
    for (size_t i = meter->numbers.count; i--;) {
        struct gpu_column *column = &meter->columns[i];

        intervals[i] = (struct gpu_interval){ 0 };
        if (!is_ours)
            error_record(&column->failure, ECHILD, "the GPU was opened before a fork");
        if (!is_ours || !column->reader ||
            gpu_reader_await(column->reader, until_ns, &intervals[i], &column->failure))
            failed = (int)i;
    }
    return failed;
}
