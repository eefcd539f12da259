#include "common/address_range.h"

#include "common/text.h"

#include <arpa/inet.h>
#include <string.h>

enum { ADDRESS_BITS = 128, MAPPED_BITS = 96, MAPPED_BYTES = MAPPED_BITS / 8 };

static const struct in6_addr mapped_ipv4 = { .s6_addr = { [10] = 0xff, [11] = 0xff } };

static struct in6_addr first_of(struct in6_addr address, unsigned prefix_bits)
{
    for (unsigned bit = prefix_bits; bit < ADDRESS_BITS; bit++)
        address.s6_addr[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
    return address;
}

int address_range_parse(struct address_range *range, const char *text, struct error *err)
{
    char host[INET6_ADDRSTRLEN] = "";
    size_t length = strcspn(text, "/");
    struct in6_addr address = mapped_ipv4;

    if (length < sizeof host)
        memcpy(host, text, length);

    int family = strchr(host, ':') ? AF_INET6 : AF_INET;
    size_t skipped_bytes = family == AF_INET ? MAPPED_BYTES : 0;
    unsigned width = ADDRESS_BITS - 8 * (unsigned)skipped_bytes;
    uint64_t bits = width;

    if (inet_pton(family, host, address.s6_addr + skipped_bytes) != 1) {
        error_record(err, EINVAL, "\"%.64s\" is not an address or a range of addresses", text);
        return error_remedy(err, "write something like 10.1.2.3, 10.1.0.0/16 or fd00::/8");
    }
    if (text[length] && (!text_to_u64(text + length + 1, 10, &bits) || bits > width)) {
        error_record(err, EINVAL, "\"%.64s\" has no valid prefix length", text);
        return error_remedy(err, "write a number from 0 to %u after the slash", width);
    }
    range->prefix_bits = ADDRESS_BITS - width + (unsigned)bits;
    range->first = first_of(address, range->prefix_bits);
    if (!memcmp(range->first.s6_addr, address.s6_addr, sizeof address.s6_addr))
        return 0;
    error_record(err, EINVAL, "\"%.64s\" may mean one host or its network", text);
    inet_ntop(family, range->first.s6_addr + skipped_bytes, host, sizeof host);
    return error_remedy(err, "write %.*s for the host, or %s/%u for the network", (int)length, text,
                        host, (unsigned)bits);
}

bool address_range_holds(const struct address_range *range, const struct sockaddr *peer)
{
    struct in6_addr address = mapped_ipv4;
    const void *bytes = peer;

    if (peer->sa_family == AF_INET)
        memcpy(address.s6_addr + MAPPED_BYTES, &((const struct sockaddr_in *)bytes)->sin_addr, 4);
    else if (peer->sa_family == AF_INET6)
        address = ((const struct sockaddr_in6 *)bytes)->sin6_addr;
    else
        return false;
    if (IN6_IS_ADDR_V4MAPPED(&address) && range->prefix_bits < MAPPED_BITS)
        return false;
    address = first_of(address, range->prefix_bits);
    return !memcmp(address.s6_addr, range->first.s6_addr, sizeof address.s6_addr);
}
