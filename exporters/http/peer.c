#include "exporters/http/peer.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>

/* One end of a connection. A mapped IPv4 address is held as IPv4. */
struct end {
    uint8_t family;
    uint16_t port; /* in the network's byte order */
    uint32_t address[4];
    uint32_t interface; /* of a link-local address, and else 0 */
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static struct end end_at(const union socket_address *at)
{
    if (at->any.sa_family == AF_INET)
        return (struct end){ AF_INET, at->v4.sin_port, { at->v4.sin_addr.s_addr } };
    if (IN6_IS_ADDR_V4MAPPED(&at->v6.sin6_addr))
        return (struct end){ AF_INET, at->v6.sin6_port, { at->v6.sin6_addr.s6_addr32[3] } };

    struct end end = { AF_INET6, at->v6.sin6_port, .interface = at->v6.sin6_scope_id };
    memcpy(end.address, &at->v6.sin6_addr, sizeof end.address);
    return end;
}

/* Copies the start of the answer. The kernel has queued that by the time that send() returns. */
static int ask_kernel(int fd, const struct nlmsghdr *question, void *answer, size_t size)
{
    struct {
        struct nlmsghdr header;
        char body[sizeof(struct inet_diag_msg)];
    } reply = { 0 };
    int error;

    if (send(fd, question, question->nlmsg_len, 0) < 0 || recv(fd, &reply, sizeof reply, 0) < 0)
        return -EIO;
    if (reply.header.nlmsg_type == NLMSG_ERROR) {
        memcpy(&error, reply.body, sizeof error);
        return error ? error : -EIO;
    }
    memcpy(answer, reply.body, size);
    return 0;
}

/* By the route, which unlike a list of addresses also covers 127.0.0.2 and anycast. */
static bool is_elsewhere(const struct peer_finder *finder, const struct end *end)
{
    unsigned char bytes = end->family == AF_INET ? 4 : 16;
    struct rtmsg route;
    const struct {
        struct nlmsghdr header;
        struct rtmsg route;
        struct rtattr interface_key;
        uint32_t interface;
        struct rtattr address_key;
        uint32_t address[4];
    } question = {
        { (uint32_t)(sizeof question - sizeof question.address + bytes), RTM_GETROUTE,
          NLM_F_REQUEST },
        { end->family, (unsigned char)(8 * bytes) },
        { RTA_LENGTH(sizeof question.interface), RTA_OIF },
        end->interface,
        { (unsigned short)RTA_LENGTH(bytes), RTA_DST },
        { end->address[0], end->address[1], end->address[2], end->address[3] },
    };
    int rc = ask_kernel(finder->routes_fd, &question.header, &route, sizeof route);

    /* A node that routes by source address may have no other way there. */
    return rc ? rc == -ENETUNREACH || rc == -EHOSTUNREACH : route.rtm_type == RTN_UNICAST;
}

/* Where no socket has these ends, the kernel answers with one that listens at `own`, if any. */
static int find_socket(const struct peer_finder *finder, const struct end *own,
                       const struct end *other, struct inet_diag_msg *found)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 socket;
    } question = {
        { sizeof question, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST },
        { own->family, IPPROTO_TCP,
          .id = { own->port, other->port,
                  .idiag_if = own->interface ? own->interface : other->interface,
                  .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } } },
    };

    memcpy(question.socket.id.idiag_src, own->address, sizeof own->address);
    memcpy(question.socket.id.idiag_dst, other->address, sizeof other->address);
    return ask_kernel(finder->sockets_fd, &question.header, found, sizeof *found);
}

void peer_finder_open(struct peer_finder *finder)
{
    const int type = SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

    finder->routes_fd = socket(AF_NETLINK, type, NETLINK_ROUTE);
    finder->sockets_fd = socket(AF_NETLINK, type, NETLINK_SOCK_DIAG);
}

void peer_finder_close(struct peer_finder *finder)
{
    if (finder->routes_fd >= 0)
        close(finder->routes_fd);
    if (finder->sockets_fd >= 0)
        close(finder->sockets_fd);
}

bool peer_finder_works(const struct peer_finder *finder, int listening_fd)
{
    union socket_address at = { 0 };
    struct inet_diag_msg found;

    if (getsockname(listening_fd, &at.any, &(socklen_t){ sizeof at }))
        return false;

    const struct end own = end_at(&at);
    return !find_socket(finder, &own, &(struct end){ 0 }, &found);
}

enum peer_kind peer_find(const struct peer_finder *finder, int connection_fd, uid_t *uid)
{
    union socket_address here = { 0 }, there = { 0 };
    struct inet_diag_msg found;

    if (getsockname(connection_fd, &here.any, &(socklen_t){ sizeof here }) ||
        getpeername(connection_fd, &there.any, &(socklen_t){ sizeof there }))
        return PEER_UNKNOWN;

    /* The address decides. A socket that is not found may be local all the same: one that is bound
     * to an interface, for example. */
    const struct end server = end_at(&here), client = end_at(&there);
    if (is_elsewhere(finder, &client))
        return PEER_REMOTE;
    /* A socket that has been closed has no inode, and may show uid 0. */
    if (find_socket(finder, &client, &server, &found) || found.idiag_state == TCP_LISTEN ||
        !found.idiag_inode)
        return PEER_UNKNOWN;
    *uid = found.idiag_uid;
    return PEER_LOCAL;
}
