/* A program's loan of the core counters from the node's agent. Zeroed, it is not yet asked for. */
#pragma once

#include "common/error.h"

struct agent_loan {
    struct error problem; /* why there is no loan, or only a part; else its code is 0 */

    /* Private. */
    bool is_asked, is_held;
    int connection; /* a handle of common/os/descriptor.h */
};

/* Asks once, and warns if there is an agent that does not leave the counters alone. */
void agent_loan_take(struct agent_loan *loan);
void agent_loan_end(struct agent_loan *loan);
