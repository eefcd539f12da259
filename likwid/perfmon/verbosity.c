#include <likwid.h>

int perfmon_verbosity;

void perfmon_setVerbosity(int level)
{
    if (level >= DEBUGLEV_ONLY_ERROR && level <= DEBUGLEV_DEVELOP)
        perfmon_verbosity = level;
}
