#include "test.h"

#include "common/address_range.h"

#include <netdb.h>

static const struct {
    const char *range, *peer;
    bool held;
} peers[] = {
    { "10.1.2.3", "10.1.2.3", true },
    { "10.1.2.3", "10.1.2.2", false },
    { "172.16.0.0/12", "172.31.255.255", true },
    { "172.16.0.0/12", "172.32.0.0", false },
    { "172.16.0.0/12", "::ffff:172.16.0.1", true },
    { "172.16.0.0/12", "::172.16.0.1", false },
    { "::ffff:10.0.0.0/104", "10.9.9.9", true },
    { "0.0.0.0/0", "192.0.2.1", true },
    { "0.0.0.0/0", "::1", false },
    { "::/0", "2001:db8::1", true },
    { "::/0", "::ffff:192.0.2.1", false },
    { "FC00::/7", "fdff::1", true },
    { "fc00::/7", "fe00::", false },
    { "::1", "::1", true },
};

START_TEST(holds_its_own_addresses)
{
    struct address_range range;
    struct error err;
    struct addrinfo *peer, numeric = { .ai_flags = AI_NUMERICHOST };

    ck_assert_int_eq(address_range_parse(&range, peers[_i].range, &err), 0);
    ck_assert_int_eq(getaddrinfo(peers[_i].peer, NULL, &numeric, &peer), 0);
    ck_assert_int_eq(address_range_holds(&range, peer->ai_addr), peers[_i].held);
    freeaddrinfo(peer);
}
END_TEST

static const struct {
    const char *text, *part;
} mistakes[] = {
    { "", "not an address" },
    { "node1", "not an address" },
    { "10.1/16", "not an address" },
    { "10.0.0.0/", "from 0 to 32" },
    { "10.0.0.0/33", "from 0 to 32" },
    { "10.0.0.0/255.0.0.0", "from 0 to 32" },
    { "::/-1", "from 0 to 128" },
    { "10.1.2.3/16", "10.1.2.3 for the host, or 10.1.0.0/16" },
    { "fd00::1/8", "fd00::1 for the host, or fd00::/8" },
};

START_TEST(explains_a_mistake)
{
    struct address_range range;
    struct error err;
    char text[ERROR_TEXT_SIZE];

    ck_assert_int_eq(address_range_parse(&range, mistakes[_i].text, &err), -EINVAL);
    error_join(&err, text);
    ASSERT_CONTAINS(text, mistakes[_i].part);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, holds_its_own_addresses, peers);
    ADD_ROWS(tests, explains_a_mistake, mistakes);
}
