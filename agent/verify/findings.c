#include "agent/verify/findings.h"

#include "exporters/format/jsonify.h"

#include <math.h>
#include <stdlib.h>

static const char *const outcome_names[OUTCOME_COUNT] = {
    [OUTCOME_PASS] = "pass",
    [OUTCOME_FAIL] = "fail",
    [OUTCOME_BLOCKED] = "blocked",
    [OUTCOME_SKIPPED] = "skipped",
};

void findings_open(struct findings *findings, bool json)
{
    *findings = (struct findings){ json ? stderr : stdout, json, json ? json_array() : NULL };
}

void findings_begin_cpu(struct findings *findings, int cpu, const char *core_type, size_t steps)
{
    findings->cpu = cpu;
    findings->core_type = core_type;
    findings->step = 0;
    findings->steps = steps;
    fprintf(findings->lines, "CPU %d, %s. A rate is shown as its amount in one run.\n", cpu,
            core_type);
    fprintf(findings->lines, "%-5s %-16s %-29s %-7s %11s %11s %8s %9s\n", "step", "kernel",
            "metric", "result", "expected", "measured", "error", "tolerance");
    fflush(findings->lines);
}

static void print_line(const struct findings *findings, const struct check *check)
{
    FILE *out = findings->lines;

    fprintf(out, "%2zu/%-2zu %-16s %-29s %-7s", findings->step, findings->steps, check->work,
            check->metric, outcome_names[check->outcome]);
    if (isfinite(check->measured))
        fprintf(out, " %11.6g %11.6g %+7.2f%% %8.1f%%", check->expected, check->measured,
                100 * check_error(check), 100 * check->tolerance);
    if (check->background > 0)
        fprintf(out, " after %.3g of background", check->background);
    if (check->reason)
        fprintf(out, " %s", error_text(check->reason));
    fputc('\n', out);
    fflush(out);
}

static json_t *check_to_json(const struct findings *findings, const struct check *check)
{
    return json_pack("{si so sb ss ss ss sf so so sf sf so so}", "cpu", findings->cpu, "core_type",
                     jsonify_text(findings->core_type), "per_task", findings->per_task, "kernel",
                     check->work, "metric", check->metric, "result", outcome_names[check->outcome],
                     "expected", check->expected, "measured", jsonify_number(check->measured),
                     "error", jsonify_number(check_error(check)), "tolerance", check->tolerance,
                     "background", check->background, "reason",
                     jsonify_text(check->reason ? check->reason->message : NULL), "remedy",
                     jsonify_text(check->reason ? check->reason->remedy : NULL));
}

void findings_add(struct findings *findings, const struct check *check)
{
    findings->outcomes[check->outcome]++;
    print_line(findings, check);
    if (findings->is_json)
        jsonify_add(&findings->checks, check_to_json(findings, check));
}

static bool print_json(const struct findings *findings, const char *verdict,
                       const struct error *problem)
{
    json_t *root =
        json_pack("{ss so so so}", "result", verdict, "reason",
                  jsonify_text(problem ? problem->message : NULL), "remedy",
                  jsonify_text(problem ? problem->remedy : NULL), "checks", findings->checks);
    char *text = json_dumps(root, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    bool complete = text != NULL;

    if (complete)
        puts(text);
    free(text);
    json_decref(root);
    return complete;
}

int findings_close(struct findings *findings, const struct error *problem, struct error *err)
{
    const int *count = findings->outcomes;
    bool whole = count[OUTCOME_PASS] && !count[OUTCOME_BLOCKED] && !problem;
    int status = count[OUTCOME_FAIL] ? EXIT_FAILURE : whole ? EXIT_SUCCESS : EXIT_INCOMPLETE;
    const char *verdict = count[OUTCOME_FAIL] ? "fail" : whole ? "pass" : "incomplete";

    if (problem)
        fprintf(findings->lines, "Cannot verify: %s\n", error_text(problem));
    fprintf(findings->lines, "Result: %s (%d passed, %d failed, %d blocked, %d skipped)\n", verdict,
            count[OUTCOME_PASS], count[OUTCOME_FAIL], count[OUTCOME_BLOCKED],
            count[OUTCOME_SKIPPED]);
    return findings->is_json && !print_json(findings, verdict, problem) ? error_no_memory(err)
                                                                        : status;
}
