/* hpmon's library under LIKWID's names. Each header below describes its own calls. */
#ifndef LIKWID_H
#define LIKWID_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "likwid-marker.h"
#include "likwid-nvmon.h"
#include "likwid-perfmon.h"
#include "likwid-regions.h"
#include "likwid-system.h"

#endif
