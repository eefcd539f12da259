#include "loopback.h"

#include "test.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

struct snapshot *load_snapshot(int cpu_count, double value)
{
    static const struct family load = { "cpu", "load", "Load." };
    struct layout *layout = layout_new(NULL, 0);
    char cpu[16];

    for (int i = 0; i < cpu_count; i++) {
        snprintf(cpu, sizeof cpu, "%d", i);
        layout_add(layout, &load, &(struct label){ "cpu", cpu }, 1);
    }

    struct snapshot *snapshot = snapshot_new(layout);
    layout_release(layout);
    for (int i = 0; i < cpu_count; i++)
        snapshot->values[i] = value;
    snapshot->wall_ns = 99;
    strcpy(snapshot->hostname, "n1");
    return snapshot;
}

static struct sockaddr_in loopback(int port)
{
    return (struct sockaddr_in){ AF_INET, htons((uint16_t)port), { htonl(INADDR_LOOPBACK) } };
}

int loopback_bind(int *port)
{
    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, size), 0);
    ck_assert_int_eq(getsockname(fd, (struct sockaddr *)&address, &size), 0);
    *port = ntohs(address.sin_port);
    return fd;
}

int loopback_connect(int port)
{
    struct sockaddr_in address = loopback(port);
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

void send_text(int fd, const char *text)
{
    ck_assert_int_eq(send(fd, text, strlen(text), MSG_NOSIGNAL), (ssize_t)strlen(text));
}

const char *receive_http(int fd, struct buffer *message)
{
    static const char length_header[] = "\r\nContent-Length: ";
    char chunk[65536];

    buffer_truncate(message, 0);
    for (;;) {
        ssize_t got = recv(fd, chunk, sizeof chunk, 0);
        ck_assert_msg(got > 0, "the connection ended after \"%.200s\"", buffer_text(message));
        buffer_append(message, chunk, (size_t)got);

        const char *gap = strstr(message->data, "\r\n\r\n");
        const char *length = strstr(message->data, length_header);
        if (!gap || !length)
            continue;

        size_t body_bytes = message->length - (size_t)(gap + 4 - message->data);
        if (body_bytes >= strtoul(length + strlen(length_header), NULL, 10))
            return gap + 4;
    }
}
