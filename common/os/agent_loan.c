#include "common/os/agent_loan.h"

#include "common/log.h"
#include "common/os/control_client.h"
#include "common/os/descriptor.h"

void agent_loan_take(struct agent_loan *loan)
{
    const char *path = control_client_path();
    struct error *err = &loan->problem;

    if (loan->is_asked || !path)
        return;
    loan->is_asked = true;
    loan->connection = descriptor_keep(control_client_borrow(path, err));
    loan->is_held = loan->connection >= 0;
    if (loan->is_held && err->code)
        log_warning("%s", error_text(err));
    if (!loan->is_held && err->code != ENOENT && err->code != ECONNREFUSED)
        log_warning("hpmon's agent may keep the counters: %s", error_text(err));
}

void agent_loan_end(struct agent_loan *loan)
{
    if (loan->is_held)
        descriptor_close(loan->connection);
    loan->is_held = false;
}
