#include "agent/jobs/shared_cpus.h"

void shared_cpu_divide(const struct cpu_stretch *stretch, const struct job *holder,
                       struct cpu_portion *portion)
{
    (void)holder;
    portion->share_of_work = 1.0 / stretch->holders;
    portion->is_estimate = true;
    for (size_t i = 0; i < stretch->event_group->count; i++)
        portion->counts[i] = (double)stretch->reading->counts[i] / stretch->holders;
}
