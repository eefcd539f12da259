/* hpmon lend: borrows the counters, and becomes the command. */
#include "agent/commands/commands.h"

#include "common/log.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 }; /* as in a shell */
enum { FIRST_SPARE_FD = 10 };                         /* scripts count on having the lower ones */

/* The command inherits the connection, so the loan ends with it, however it ends. */
static int borrow(const char *socket_path, struct error *err)
{
    if (!socket_path)
        return error_set(err, ENOENT, "the control socket is off");

    int fd = control_client_borrow(socket_path, err);
    if (fd >= 0 && err->code)
        log_warning("%s", error_text(err));
    if (fd >= 0 && fcntl(fd, F_DUPFD, FIRST_SPARE_FD) < 0)
        return error_set(err, errno, "cannot keep the connection: %s", strerror(errno));
    return fd < 0 ? fd : 0;
}

int command_lend(const struct invocation *call, struct error *err)
{
    if (borrow(call->config->control_socket, err))
        log_warning("running without a loan: %s", error_text(err));
    execvp(call->command[0], call->command);

    int code = errno;
    log_error("cannot run %s: %s", call->command[0], strerror(code));
    return code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
