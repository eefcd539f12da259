#include "groups/gpu/reader.h"

#include "common/os/worker.h"

#include <math.h>
#include <stdlib.h>

/* No line is drawn between two samples of a gauge that are further apart than the gap. */
enum { SAMPLE_PERIOD_MS = 100, LONGEST_GAP_MS = 3000 };

struct mark {
    struct gpu_sample sample;
    struct gpu_amounts gauges;
};

struct gpu_reader {
    struct worker *worker;
    bool has_answered, is_overdue; /* the caller's: of the opening, and of a request */

    /* The thread's while it is asked, and then the caller's. */
    struct gpu_request request;
    struct gpu_interval interval;
    struct error failure;

    /* The thread's. */
    struct gpu_list *list;
    int index;
    struct gpu *gpu;
    struct arena arena;
    VECTOR(struct mark) marks;
    struct gpu_sample spare;
    struct gpu_amounts gauges; /* since the thread began */
    double latest[GPU_COUNTER_COUNT];
    int64_t latest_ns;
    gpu_counter_set sampled; /* between marks */
    int64_t sample_due_ns;
};

/* Takes the spare sample, and adds up the gauges by the trapezoid rule. */
static int take_sample(struct gpu_reader *r, gpu_counter_set wanted, struct error *err)
{
    int rc = gpu_sample_take(r->gpu, wanted, &r->spare, err);

    if (rc)
        return rc;

    int64_t ns = r->spare.monotonic_ns - r->latest_ns;
    bool is_close = r->latest_ns && ns <= LONGEST_GAP_MS * NS_PER_MS;
    for (int i = 0; i < GPU_COUNTER_COUNT; i++) {
        double mean = (r->latest[i] + r->spare.values[i]) / 2;

        r->latest[i] = r->spare.values[i];
        if (!is_close || isnan(mean) || gpu_counters[i].kind != GPU_GAUGE)
            continue;
        r->gauges.sums[i] += mean * ns_to_seconds(ns);
        r->gauges.known_seconds[i] += ns_to_seconds(ns);
    }
    r->latest_ns = r->spare.monotonic_ns;
    return 0;
}

static void measure_since(struct gpu_reader *r, const struct mark *mark)
{
    struct gpu_amounts *out = &r->interval.amounts;
    double seconds = ns_to_seconds(r->spare.monotonic_ns - mark->sample.monotonic_ns);
    double values[GPU_COUNTER_COUNT];

    r->interval.begin_ns = mark->sample.monotonic_ns;
    r->interval.end_ns = r->spare.monotonic_ns;
    gpu_values_between(r->gpu, &mark->sample, &r->spare, values);
    for (int i = 0; i < GPU_COUNTER_COUNT; i++)
        if (gpu_counters[i].kind == GPU_GAUGE) {
            out->sums[i] = r->gauges.sums[i] - mark->gauges.sums[i];
            out->known_seconds[i] = r->gauges.known_seconds[i] - mark->gauges.known_seconds[i];
        } else if (!isnan(values[i])) {
            out->sums[i] = gpu_counters[i].kind == GPU_TOTAL ? values[i] : values[i] * seconds;
            out->known_seconds[i] = seconds;
        }
}

static int set_mark(struct gpu_reader *r, const struct gpu_request *request, struct error *err)
{
    r->interval = (struct gpu_interval){ 0 };
    while (r->marks.count <= request->mark)
        if (!VECTOR_ADD(&r->arena, &r->marks, (struct mark){ 0 }))
            return error_no_memory(err);

    struct mark *mark = &r->marks.items[request->mark];
    const struct gpu_sample old = mark->sample;
    int rc = take_sample(r, request->wanted, err);

    if (!rc && old.is_taken)
        measure_since(r, mark);
    *mark = (struct mark){ r->spare, r->gauges };
    r->spare = old;
    return rc;
}

static void answer(void *reader)
{
    struct gpu_reader *r = reader;

    r->failure.code = r->gpu ? -set_mark(r, &r->request, &r->failure)
                             : -gpu_open(r->list, r->index, &r->gpu, &r->failure);
    r->sampled = r->request.keep_sampling ? r->request.wanted & GPU_GAUGES : 0;
    r->sample_due_ns = worker_deadline(SAMPLE_PERIOD_MS * NS_PER_MS);
}

static int64_t sample_gauges(void *reader)
{
    struct gpu_reader *r = reader;
    struct error unused; /* the next mark fails too, or the gap is bridged */

    if (!r->sampled)
        return INT64_MAX;
    if (os_now_ns(&linux_os) >= r->sample_due_ns) {
        take_sample(r, r->sampled, &unused);
        r->sample_due_ns = worker_deadline(SAMPLE_PERIOD_MS * NS_PER_MS);
    }
    return r->sample_due_ns;
}

static void release_reader(void *reader)
{
    struct gpu_reader *r = reader;

    VECTOR_FOR_EACH(mark, &r->marks)
        gpu_sample_free(r->gpu, &mark->sample);
    gpu_sample_free(r->gpu, &r->spare);
    gpu_close(r->gpu);
    gpu_list_close(r->list);
    arena_free(&r->arena);
    free(r);
}

int gpu_reader_open(struct gpu_list *list, int index, struct gpu_reader **out, struct error *err)
{
    static const struct worker_ops ops = { "hpmon-gpu", answer, release_reader, sample_gauges };
    struct gpu_reader *r = calloc(1, sizeof *r);

    if (!r)
        return error_no_memory(err);
    r->list = list;
    r->index = index;
    gpu_list_hold(list);

    int rc = worker_run(&ops, r, &r->worker, err);
    if (rc)
        release_reader(r);
    else
        *out = r;
    return rc;
}

void gpu_reader_close(struct gpu_reader *r, int64_t deadline_ns)
{
    if (r)
        worker_finish(r->worker, worker_is_idle(r->worker) ? deadline_ns : worker_deadline(0));
}

static int last_failure(const struct gpu_reader *r, struct error *err)
{
    if (!r->failure.code)
        return 0;
    *err = r->failure;
    return error_negative(err->code);
}

bool gpu_reader_await_open(struct gpu_reader *r, int64_t deadline_ns)
{
    r->has_answered = r->has_answered || worker_await(r->worker, deadline_ns);
    return r->has_answered;
}

int gpu_reader_identify(const struct gpu_reader *r, struct gpu_identity *out, struct error *err)
{
    if (r->gpu)
        *out = *gpu_identity(r->gpu);
    return last_failure(r, err);
}

void gpu_reader_ask(struct gpu_reader *r, const struct gpu_request *request)
{
    r->is_overdue = !worker_is_idle(r->worker);
    if (!r->is_overdue) {
        r->request = *request;
        worker_ask(r->worker, 0);
    }
}

int gpu_reader_await(struct gpu_reader *r, int64_t deadline_ns, struct gpu_interval *out,
                     struct error *err)
{
    bool is_answered = !r->is_overdue && worker_await(r->worker, deadline_ns);

    *out = is_answered ? r->interval : (struct gpu_interval){ 0 };
    return is_answered ? last_failure(r, err)
                       : error_set(err, ETIMEDOUT, "the driver did not answer in time");
}
