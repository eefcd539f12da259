#include "groups/gpu/reader.h"

#include "common/os/thread.h"

#include <math.h>
#include <stdlib.h>

/* No line is drawn between two samples of a gauge that are further apart than the gap. */
enum { SAMPLE_PERIOD_MS = 100, LONGEST_GAP_MS = 3000 };

struct mark {
    struct gpu_sample sample;
    struct gpu_amounts gauges;
};

struct gpu_reader {
    pthread_t thread;
    pthread_mutex_t lock; /* never held during a call to the driver */
    pthread_cond_t changed;
    bool is_asked, must_quit, has_quit;
    struct gpu_request request;

    /* The thread's while it is asked, and then the caller's. */
    struct gpu_interval interval;
    struct error failure;

    bool is_overdue; /* the caller's */

    /* The thread's. */
    struct gpu *gpu;
    struct arena arena;
    VECTOR(struct mark) marks;
    struct gpu_sample spare;
    struct gpu_amounts gauges; /* since the thread began */
    double latest[GPU_COUNTER_COUNT];
    int64_t latest_ns;
};

static gpu_counter_set gauges_of(gpu_counter_set counters)
{
    for (int i = 0; i < GPU_COUNTER_COUNT; i++)
        if (gpu_counters[i].kind != GPU_GAUGE)
            counters &= ~GPU_COUNTER_BIT(i);
    return counters;
}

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

/* False at the deadline. */
static bool wait_for_change(struct gpu_reader *r, int64_t deadline_ns)
{
    return thread_wait_until(&r->changed, &r->lock, deadline_ns);
}

/* False once it is to quit. */
static bool serve(struct gpu_reader *r)
{
    int64_t due_ns = linux_os.monotonic_ns(&linux_os) + SAMPLE_PERIOD_MS * NS_PER_MS;

    while (!r->is_asked && !r->must_quit)
        if (!r->request.keep_sampling || !gauges_of(r->request.wanted))
            pthread_cond_wait(&r->changed, &r->lock);
        else if (!wait_for_change(r, due_ns))
            break;
    if (r->must_quit)
        return false;

    const struct gpu_request request = r->request;
    bool is_asked = r->is_asked;
    struct error unused; /* the next mark fails too, or the gap is bridged */

    pthread_mutex_unlock(&r->lock);
    if (!is_asked)
        take_sample(r, gauges_of(request.wanted), &unused);
    else if (!set_mark(r, &request, &r->failure))
        r->failure.code = 0;
    pthread_mutex_lock(&r->lock);
    if (is_asked) {
        r->is_asked = false;
        pthread_cond_broadcast(&r->changed);
    }
    return true;
}

static void *run_reader(void *reader)
{
    struct gpu_reader *r = reader;

    pthread_mutex_lock(&r->lock);
    while (serve(r))
        continue;
    pthread_mutex_unlock(&r->lock);

    VECTOR_FOR_EACH(mark, &r->marks)
        gpu_sample_free(r->gpu, &mark->sample);
    gpu_sample_free(r->gpu, &r->spare);
    gpu_close(r->gpu);
    arena_free(&r->arena);

    pthread_mutex_lock(&r->lock);
    r->has_quit = true;
    pthread_cond_broadcast(&r->changed);
    pthread_mutex_unlock(&r->lock);
    return NULL;
}

static void free_reader(struct gpu_reader *r)
{
    pthread_cond_destroy(&r->changed);
    pthread_mutex_destroy(&r->lock);
    free(r);
}

int gpu_reader_open(struct gpu *gpu, struct gpu_reader **out, struct error *err)
{
    struct gpu_reader *r = calloc(1, sizeof *r);

    if (!r)
        return error_no_memory(err);
    r->gpu = gpu;
    pthread_mutex_init(&r->lock, NULL);
    thread_condition_init(&r->changed);

    int rc = thread_start(&r->thread, run_reader, r, err);
    if (rc)
        free_reader(r);
    else
        *out = r;
    return rc;
}

bool gpu_reader_close(struct gpu_reader *r, int64_t deadline_ns)
{
    pthread_mutex_lock(&r->lock);
    r->must_quit = true;
    pthread_cond_broadcast(&r->changed);
    while (!r->has_quit && !r->is_asked && wait_for_change(r, deadline_ns))
        continue;

    bool has_quit = r->has_quit;
    pthread_mutex_unlock(&r->lock);
    if (!has_quit) {
        pthread_detach(r->thread);
        return false;
    }
    pthread_join(r->thread, NULL);
    free_reader(r);
    return true;
}

void gpu_reader_ask(struct gpu_reader *r, const struct gpu_request *request)
{
    pthread_mutex_lock(&r->lock);
    r->is_overdue = r->is_asked;
    if (!r->is_overdue) {
        r->request = *request;
        r->is_asked = true;
        pthread_cond_broadcast(&r->changed);
    }
    pthread_mutex_unlock(&r->lock);
}

int gpu_reader_await(struct gpu_reader *r, int64_t deadline_ns, struct gpu_interval *out,
                     struct error *err)
{
    pthread_mutex_lock(&r->lock);
    while (!r->is_overdue && r->is_asked && wait_for_change(r, deadline_ns))
        continue;

    bool is_answered = !r->is_overdue && !r->is_asked;
    pthread_mutex_unlock(&r->lock);
    *out = is_answered ? r->interval : (struct gpu_interval){ 0 };
    if (!is_answered)
        return error_set(err, ETIMEDOUT, "the driver did not answer in time");
    if (!r->failure.code)
        return 0;
    *err = r->failure;
    return error_negative(err->code);
}
