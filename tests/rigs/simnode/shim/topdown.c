/* Intel's top-down metrics: an 8-bit share of the slots since the kernel last cleared them, as in
 * intel_update_topdown_event() of arch/x86/events/intel/core.c. */
#include "events.h"

enum { WHOLE = 0xff };

static double rounded_part(double part, double slots)
{
    return slots > 0 ? slots * (double)(uint64_t)(WHOLE * part / slots + 0.5) / WHOLE : 0;
}

void topdown_update(struct event *leader, bool clear)
{
    double slots = leader->in_register;

    for (struct event *member = leader->sibling; member; member = member->sibling) {
        if (!(member->rule_flags & RULE_NEEDS_SLOTS))
            continue;

        double part = rounded_part(member->in_register, slots);
        if (part > member->saved)
            member->count += part - member->saved;
        member->in_register = member->saved = clear ? 0 : part;
    }
    if (clear)
        leader->in_register = 0;
}
