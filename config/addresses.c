/* The readers of listen addresses and URLs. */
#include "config/values.h"

#include "common/endpoints.h"
#include "common/text.h"

#include <arpa/inet.h>
#include <string.h>

static bool is_host_name(const char *host)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
    struct in_addr address;

    /* The resolver would take "0" or "127.1" for an address, and "010.0.0.1" for octal. */
    if (!host[strspn(host, "0123456789.")])
        return inet_pton(AF_INET, host, &address) == 1;
    return !host[strspn(host, allowed)] && strlen(host) <= 253;
}

static bool is_ipv6_address(char *host)
{
    char *zone = strchrnul(host, '%'), separator = *zone;
    struct in6_addr address;

    *zone = '\0';
    bool valid = inet_pton(AF_INET6, host, &address) == 1;
    *zone = separator;
    return valid;
}

/* Cuts up HOST[:PORT] or [IPV6][:PORT] in place. Returns what is wrong with it, or NULL. An
 * absent port is -1. */
static const char *split_address(char *text, const char **host, int *port)
{
    bool bracketed = *text == '[';
    char *rest = strchrnul(text, bracketed ? ']' : ':');
    uint64_t number = 0;

    if (bracketed && !*rest)
        return "the closing bracket is missing";
    if (bracketed)
        *rest++ = '\0';
    else if (*rest && strchr(rest + 1, ':'))
        return "an IPv6 address needs brackets";
    if (*rest && (*rest != ':' || !text_to_u64(rest + 1, 10, &number) || number > UINT16_MAX))
        return "the port is not a number from 0 to 65535";
    *port = *rest ? (int)number : -1;
    *rest = '\0';
    *host = text + bracketed;
    if (!**host)
        return "the host is missing";
    if (bracketed ? !is_ipv6_address(text + 1) : !is_host_name(text))
        return "the host is neither an address nor a name";
    return NULL;
}

int read_listen(const struct config_reading *reading, const struct node *node, void *field)
{
    struct listen_address *address = field;
    const char *host, *fault;
    int port, rc = expect_kind(reading, node, NODE_TEXT);

    if (rc)
        return rc;
    if (!strcasecmp(node->text, "off") || !strcasecmp(node->text, "false")) {
        address->enabled = false;
        return 0;
    }

    char *text = arena_copy(reading->arena, node->text);
    if (!text)
        return error_no_memory(reading->err);
    if ((fault = split_address(text, &host, &port)) || port < 0)
        return bad_value(reading, node, "\"%.80s\" is not HOST:PORT: %s", node->text,
                         fault ? fault : "the port is missing");
    address->enabled = true;
    address->host = host;
    address->port = (uint16_t)port;
    return 0;
}

/* No message quotes the URL, which may hold a password. */
int read_url(const struct config_reading *reading, const struct node *node, void *field)
{
    const char *text = node->text, *host, *fault;
    int port, rc = expect_kind(reading, node, NODE_TEXT);

    if (rc)
        return rc;
    if (strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0)
        return bad_value(reading, node, "the URL must start with http:// or https://");
    if (strpbrk(text, "@?#"))
        return bad_value(reading, node, "the URL may hold neither credentials nor a query");
    for (const char *c = text; *c; c++)
        if ((unsigned char)*c <= ' ' || (unsigned char)*c > '~')
            return bad_value(reading, node, "the URL holds a blank or a character outside ASCII");

    const char *start = strchr(text, '/') + 2, *path = strchrnul(start, '/');
    size_t path_length = strlen(path);
    while (path_length && path[path_length - 1] == '/')
        path_length--;

    char *authority = arena_copy_n(reading->arena, start, (size_t)(path - start));
    char *url = arena_copy_n(reading->arena, text, (size_t)(path - text) + path_length);
    if (!authority || !url)
        return error_no_memory(reading->err);
    if ((fault = split_address(authority, &host, &port)) || !port)
        return bad_value(reading, node, "%s", fault ? fault : "the port is 0");
    *(const char **)field = url;
    return 0;
}
