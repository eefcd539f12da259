#include "agent/verify/check.h"

#include <math.h>

static const struct error multiplexed = { EBUSY, "another program shares the counters",
                                          "stop that profiler or monitor, hpmon's agent too" };
static const struct error busy = { EBUSY, "the metric is too high while no test loop runs",
                                   "run this on an idle node" };
static const struct error zero = { EDOM, "the counters read 0" };
static const struct error no_value = { EDOM, "the counters ran, but the formula has no value" };

void check_dismiss(struct check *check, struct status why)
{
    check->outcome = why.state == STATE_UNSUPPORTED ? OUTCOME_SKIPPED : OUTCOME_BLOCKED;
    if (is_shown_not_to_count(why.reason))
        check->outcome = OUTCOME_FAIL;
    check->measured = NAN;
    check->background = 0;
    check->reason = why.reason;
}

void check_judge(struct check *check, struct result result, double background)
{
    if (result.status.state != STATE_MEASURING) {
        check_dismiss(check, result.status);
    } else if (result.status.multiplexed) {
        check_dismiss(check, (struct status){ STATE_STARVED, &multiplexed });
    } else if (result.value != 0 && background > check->expected / 4) {
        check_dismiss(check, (struct status){ STATE_STARVED, &busy });
    } else {
        check->background = result.value != 0 && isfinite(background) ? background : 0;
        check->measured = result.value - check->background;
        check->reason = result.value == 0 ? &zero : isfinite(result.value) ? NULL : &no_value;
        check->outcome = !check->reason && fabs(check_error(check)) <= check->tolerance
                             ? OUTCOME_PASS
                             : OUTCOME_FAIL;
    }
}
