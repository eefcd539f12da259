/* Ranges of IP addresses, such as 10.1.0.0/16. */
#pragma once

#include "common/error.h"

#include <netinet/in.h>

/* IPv4 is held in its mapped form, ::ffff:a.b.c.d, with 96 more bits of prefix. */
struct address_range {
    struct in6_addr first;
    unsigned prefix_bits;
};

struct address_ranges {
    struct address_range *items;
    size_t count, capacity;
};

/* Reads ADDRESS or ADDRESS/BITS, of IPv4 or IPv6. The address must be the range's first. */
int address_range_parse(struct address_range *range, const char *text, struct error *err);
/* An IPv4 peer, mapped or not, is in IPv4 ranges only: ::/0 does not hold it. */
bool address_range_holds(const struct address_range *range, const struct sockaddr *peer);
