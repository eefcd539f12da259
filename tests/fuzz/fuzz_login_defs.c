/* The input is /etc/login.defs. */
#include "support.h"

#include "exporters/http/local_users.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fake_os *fake = fake_new();
    char *text = fuzz_text(data, size);

    fake_write(fake, text, "/etc/login.defs");

    struct local_users *users = local_users_new(&fake->os, &(struct local_access){ 0 });
    REQUIRE(local_users_judge(users, 0, 0) == USER_SERVED);
    local_users_release(users);
    free(text);
    fake_free(fake);
    return 0;
}
