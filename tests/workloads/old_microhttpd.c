/* Preloaded, it gives libmicrohttpd the fault of version 0.9.59: a daemon that may not listen has
 * no epoll descriptor, and drops every connection that it is handed. MICROHTTPD_FAULT=no_epoll does
 * that to every daemon, and MICROHTTPD_FAULT=drop only drops the first three connections. */
#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Its type differs between versions. */
typedef __typeof__(MHD_run(NULL)) mhd_result;

static bool lacks_epoll;

static bool has_fault(const char *name)
{
    const char *fault = getenv("MICROHTTPD_FAULT");

    return fault && !strcmp(fault, name);
}

struct MHD_Daemon *MHD_start_daemon(unsigned flags, uint16_t port, MHD_AcceptPolicyCallback apc,
                                    void *apc_cls, MHD_AccessHandlerCallback dh, void *dh_cls, ...)
{
    __typeof__(MHD_start_daemon_va) *real = dlsym(RTLD_NEXT, "MHD_start_daemon_va");
    va_list options;

    lacks_epoll = flags & MHD_USE_NO_LISTEN_SOCKET || has_fault("no_epoll");
    va_start(options, dh_cls);
    struct MHD_Daemon *daemon = real(flags, port, apc, apc_cls, dh, dh_cls, options);
    va_end(options);
    return daemon;
}

const union MHD_DaemonInfo *MHD_get_daemon_info(struct MHD_Daemon *daemon,
                                                enum MHD_DaemonInfoType info_type, ...)
{
    __typeof__(MHD_get_daemon_info) *real = dlsym(RTLD_NEXT, "MHD_get_daemon_info");
    static const union MHD_DaemonInfo none = { .epoll_fd = -1 };

    return lacks_epoll && info_type == MHD_DAEMON_INFO_EPOLL_FD ? &none : real(daemon, info_type);
}

mhd_result MHD_add_connection(struct MHD_Daemon *daemon, MHD_socket client_socket,
                              const struct sockaddr *addr, socklen_t addrlen)
{
    __typeof__(MHD_add_connection) *real = dlsym(RTLD_NEXT, "MHD_add_connection");
    static int connections;

    if (!lacks_epoll && !(has_fault("drop") && ++connections <= 3))
        return real(daemon, client_socket, addr, addrlen);
    close(client_socket);
    errno = EBADF;
    return MHD_NO;
}
