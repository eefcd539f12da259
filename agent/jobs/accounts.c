#include "agent/jobs/accounts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The account's link, or the empty one at the end, with the number of named accounts before it. */
static struct account_use **find(struct accounts *accounts, const char *name, size_t *before)
{
    struct account_use **link = &accounts->first;

    for (*before = 0; *link && strcmp((*link)->name, name) != 0; link = &(*link)->next)
        *before += strcmp((*link)->name, UNKNOWN_ACCOUNT) != 0;
    return link;
}

struct account_use *accounts_use(struct accounts *accounts, const char *name, int64_t now_ns)
{
    size_t before;
    struct account_use **link = find(accounts, name = *name ? name : UNKNOWN_ACCOUNT, &before);

    if (!*link && before >= MAX_ACCOUNTS && strcmp(name, UNKNOWN_ACCOUNT) != 0) {
        trouble_begin(&accounts->crowded,
                      "more than %d accounts have jobs: the others count as " UNKNOWN_ACCOUNT,
                      MAX_ACCOUNTS);
        link = find(accounts, name = UNKNOWN_ACCOUNT, &before);
    }
    if (!*link && (*link = calloc(1, sizeof **link)))
        snprintf((*link)->name, sizeof(*link)->name, "%s", name);
    if (*link)
        (*link)->used_ns = now_ns;
    return *link;
}

static void remove_account(struct account_use **link)
{
    struct account_use *account = *link;

    *link = account->next;
    free(account);
}

void accounts_expire(struct accounts *accounts, int64_t now_ns, int64_t linger_ns)
{
    size_t count;

    find(accounts, "", &count);

    /* Room is made early, since a burst of new accounts cannot wait for it. */
    bool is_crowded = count > MAX_ACCOUNTS / 2;
    if (!is_crowded)
        trouble_end(&accounts->crowded, "there is room for new accounts again");
    for (struct account_use **link = &accounts->first; *link;)
        if (now_ns - (*link)->used_ns >= (is_crowded ? linger_ns : ACCOUNT_LASTS_NS))
            remove_account(link);
        else
            link = &(*link)->next;
}

void accounts_clear(struct accounts *accounts)
{
    while (accounts->first)
        remove_account(&accounts->first);
}

void account_counter_add(struct account_counter *counter, double amount, int64_t now_ns)
{
    if (!isfinite(amount) || amount < 0)
        return;
    if (counter->stage == COUNTER_ABSENT)
        *counter = (struct account_counter){ COUNTER_AT_ZERO, now_ns };
    counter->total += amount;
}

double account_counter_show(struct account_counter *counter, int64_t now_ns, int64_t delay_ns)
{
    if (counter->stage == COUNTER_ABSENT)
        return NAN;
    if (now_ns - counter->since_ns >= delay_ns)
        counter->stage = COUNTER_SHOWN;
    return counter->stage == COUNTER_SHOWN ? counter->total : 0;
}
