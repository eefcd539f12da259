#include <likwid.h>

int likwid_getMajorVersion(void)
{
    return 5;
}

int likwid_getMinorVersion(void)
{
    return LIKWID_LAYOUT % 10;
}

int likwid_getBugfixVersion(void)
{
    return LIKWID_LAYOUT == 52 ? 2 : 1;
}
