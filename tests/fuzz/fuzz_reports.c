/* A job's report. What is read must print, take a rotation, and survive being written again. */
#include "support.h"

#include "agent/reports/report_json.h"
#include "agent/reports/report_names.h"
#include "agent/reports/report_text.h"

#include <stdio.h>

/* A name that finds the report in memory must find it through the index too. */
static void ask_for(const struct job_report *report, const char *name)
{
    struct report_query query = { .uid = 0 };
    uint64_t keys[REPORT_MAX_KEYS];
    struct error err = { 0 };
    bool is_indexed = false;

    if (report_name_check(name, &err))
        return;
    snprintf(query.name, sizeof query.name, "%s", name);
    for (size_t i = report_keys(report, keys); i--;)
        is_indexed |= keys[i] == report_name_key(name);
    REQUIRE(is_indexed || !report_query_matches(&query, report));
}

static void use(struct job_report *report)
{
    const struct job_cpu cpu = { 1, 0, 0, 1, 1e9, 1e9 };
    const struct job_gpu gpu = { 1, false, { 1, NAN }, { 1 } };
    struct buffer text = { 0 }, json = { 0 };
    struct job_report again;
    struct error err = { 0 };

    ask_for(report, report->id);
    for (enum job_detail detail = 0; detail < JOB_DETAIL_COUNT; detail++)
        ask_for(report, report->description.details[detail]);
    job_report_format(report, &text);
    job_report_add(report, &(struct job_rotation){ &(struct job_identity){ "1", .user = "" },
                                                   &(struct cpuset){ { 3 } }, .seconds = 1,
                                                   .own_cpus = &cpu, .own_cpu_count = 1,
                                                   .gpus = &gpu, .gpu_count = 1 });
    REQUIRE(!job_report_encode(report, &json, &err));
    REQUIRE(!job_report_decode(&again, json.data, json.length, &err));
    REQUIRE(again.own_cpu_count == report->own_cpu_count && again.instance == report->instance);
    REQUIRE(cpuset_equal(&again.cpus, &report->cpus) && again.gpu_count == report->gpu_count);
    job_report_free(&again);
    buffer_free(&text);
    buffer_free(&json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct job_report report;
    struct error err = { 0 };

    if (fuzz_succeeded(job_report_decode(&report, (const char *)data, size, &err), &err))
        use(&report);
    job_report_free(&report);
    return 0;
}
