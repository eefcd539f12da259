#include "exporters/http/clients.h"

#include "common/endpoints.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

/* Above the usual scrape intervals, so that connections are kept. */
#define IDLE_NS (130 * NS_PER_S)

/* What is already written still arrives. */
static void hang_up(struct http_client *client)
{
    shutdown(client->fd, SHUT_RDWR);
    client->ended = true;
}

/* Without lingering, the kernel too frees what the client has not read. */
static void cut_off(struct http_client *client)
{
    setsockopt(client->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
    hang_up(client);
}

struct party {
    size_t count;
    struct http_client *oldest;
};

/* Strangers give way first, so that they cannot push out a scraper. But they keep a quarter of
 * the places, or a new scraper would be the only stranger, and go before it has asked. */
static struct http_client *pick_to_evict(const struct http_clients *clients)
{
    struct party admitted = { 0 }, strangers = { 0 };
    struct http_client *client;

    LIST_FOREACH(client, &clients->all, link)
    {
        struct party *party = client->admitted ? &admitted : &strangers;

        if (client->ended)
            continue;
        party->count++;
        if (!party->oldest || client->since_ns <= party->oldest->since_ns)
            party->oldest = client;
    }
    if (admitted.count + strangers.count < clients->limit)
        return NULL;
    return strangers.count > clients->limit / 4 ? strangers.oldest : admitted.oldest;
}

struct http_client *http_clients_add(struct http_clients *clients, int fd, int64_t now_ns)
{
    struct http_client *client = malloc(sizeof *client);
    unsigned timeout_ms = (unsigned)(clients->request_timeout_ns / NS_PER_MS);

    if (!client)
        return NULL;
    for (struct http_client *evicted; (evicted = pick_to_evict(clients));)
        cut_off(evicted);
    /* For a reply that is written in full, and then lies unread in the kernel's buffers. */
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &timeout_ms, sizeof timeout_ms);
    *client = (struct http_client){ .fd = fd, .since_ns = now_ns };
    LIST_INSERT_HEAD(&clients->all, client, link);
    return client;
}

int64_t http_clients_expire(struct http_clients *clients, int64_t now_ns)
{
    int64_t next_ns = INT64_MAX;
    struct http_client *client;

    LIST_FOREACH(client, &clients->all, link)
    {
        int64_t end_ns = client->since_ns + (client->idle ? IDLE_NS : clients->request_timeout_ns);

        if (client->ended)
            continue;
        if (end_ns <= now_ns)
            cut_off(client);
        else if (end_ns < next_ns)
            next_ns = end_ns;
    }
    return next_ns;
}

bool http_clients_any_ready(const struct http_clients *clients)
{
    struct pollfd sockets[LISTEN_MAX_CONNECTIONS];
    struct http_client *client;
    nfds_t count = 0;

    LIST_FOREACH(client, &clients->all, link)
    {
        if (client->ended || count == COUNT_OF(sockets))
            return true;
        sockets[count++] = (struct pollfd){ client->fd, client->answering ? POLLOUT : POLLIN };
    }
    return poll(sockets, count, 0) != 0;
}

void http_clients_dismiss(struct http_clients *clients)
{
    struct http_client *client;

    LIST_FOREACH(client, &clients->all, link)
    {
        client->last_request = true;
        if (client->idle)
            hang_up(client);
    }
}

/* The first request's time has run since the client connected. */
void http_client_begin_request(struct http_client *client, int64_t now_ns)
{
    if (client->idle)
        client->since_ns = now_ns;
    client->idle = false;
}

void http_client_end_request(struct http_client *client, int64_t now_ns)
{
    client->answering = false;
    if (!client->admitted)
        return;
    client->idle = true;
    client->since_ns = now_ns;
    if (client->last_request)
        hang_up(client);
}

void http_client_remove(struct http_client *client)
{
    LIST_REMOVE(client, link);
    free(client);
}
