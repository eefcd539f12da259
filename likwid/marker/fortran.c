/* The link symbols of the module in likwid.f90: lower case with an underscore, every argument by
 * reference, and a string's length as a hidden last one. */
#include "collectors/gpu/gpu.h"

#include <likwid.h>
#include <limits.h>

/* Some compilers pass the length in 64 bits. Its lower half is in the same register. */
typedef int fortran_length;

#pragma GCC visibility push(default)
void likwid_markerinit_(void);
void likwid_markerthreadinit_(void);
void likwid_markernextgroup_(void);
void likwid_markerclose_(void);
void likwid_markerregisterregion_(const char *tag, fortran_length length);
void likwid_markerstartregion_(const char *tag, fortran_length length);
void likwid_markerstopregion_(const char *tag, fortran_length length);
void likwid_markerresetregion_(const char *tag, fortran_length length);
void likwid_markerwritefile_(const char *path, fortran_length length);
void likwid_markergetregion_(const char *tag, int *nr_events, double *events, double *time,
                             int *count, fortran_length length);

void likwid_nvmarkerinit_(void);
void likwid_nvmarkernextgroup_(void);
void likwid_nvmarkerclose_(void);
void likwid_nvmarkerregisterregion_(const char *tag, fortran_length length);
void likwid_nvmarkerstartregion_(const char *tag, fortran_length length);
void likwid_nvmarkerstopregion_(const char *tag, fortran_length length);
void likwid_nvmarkerresetregion_(const char *tag, fortran_length length);
void likwid_nvmarkerwritefile_(const char *path, fortran_length length);
void likwid_nvmarkergetregion_(const char *tag, int *nr_gpus, int *nr_events, double *events,
                               double *time, int *count, fortran_length length);
#pragma GCC visibility pop

/* Copies a string without the blanks that pad it. It is cut where it does not fit. */
static const char *c_string(char copy[PATH_MAX], const char *text, fortran_length length)
{
    size_t size = length > 0 ? (size_t)length : 0;

    while (size && text[size - 1] == ' ')
        size--;
    size = size < PATH_MAX ? size : PATH_MAX - 1;
    memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

static void call_with_string(int (*call)(const char *), const char *text, fortran_length length)
{
    char copy[PATH_MAX];

    call(c_string(copy, text, length));
}

void likwid_markerinit_(void)
{
    likwid_markerInit();
}

void likwid_markerthreadinit_(void)
{
    likwid_markerThreadInit();
}

void likwid_markernextgroup_(void)
{
    likwid_markerNextGroup();
}

void likwid_markerclose_(void)
{
    likwid_markerClose();
}

void likwid_markerregisterregion_(const char *tag, fortran_length length)
{
    call_with_string(likwid_markerRegisterRegion, tag, length);
}

void likwid_markerstartregion_(const char *tag, fortran_length length)
{
    call_with_string(likwid_markerStartRegion, tag, length);
}

void likwid_markerstopregion_(const char *tag, fortran_length length)
{
    call_with_string(likwid_markerStopRegion, tag, length);
}

void likwid_markerresetregion_(const char *tag, fortran_length length)
{
    call_with_string(likwid_markerResetRegion, tag, length);
}

void likwid_markerwritefile_(const char *path, fortran_length length)
{
    call_with_string(likwid_markerWriteFile, path, length);
}

void likwid_markergetregion_(const char *tag, int *nr_events, double *events, double *time,
                             int *count, fortran_length length)
{
    char copy[PATH_MAX];

    likwid_markerGetRegion(c_string(copy, tag, length), nr_events, events, time, count);
}

void likwid_nvmarkerinit_(void)
{
    nvmon_markerInit();
}

void likwid_nvmarkernextgroup_(void)
{
    nvmon_markerNextGroup();
}

void likwid_nvmarkerclose_(void)
{
    nvmon_markerClose();
}

void likwid_nvmarkerregisterregion_(const char *tag, fortran_length length)
{
    call_with_string(nvmon_markerRegisterRegion, tag, length);
}

void likwid_nvmarkerstartregion_(const char *tag, fortran_length length)
{
    call_with_string(nvmon_markerStartRegion, tag, length);
}

void likwid_nvmarkerstopregion_(const char *tag, fortran_length length)
{
    call_with_string(nvmon_markerStopRegion, tag, length);
}

void likwid_nvmarkerresetregion_(const char *tag, fortran_length length)
{
    call_with_string(nvmon_markerResetRegion, tag, length);
}

void likwid_nvmarkerwritefile_(const char *path, fortran_length length)
{
    call_with_string(nvmon_markerWriteFile, path, length);
}

/* The array is events(nr_events, nr_gpus), by the counts on entry. */
void likwid_nvmarkergetregion_(const char *tag, int *nr_gpus, int *nr_events, double *events,
                               double *time, int *count, fortran_length length)
{
    bool has_room = nr_gpus && nr_events && events && *nr_events > 0;
    double *columns[GPU_LIMIT];
    char copy[PATH_MAX];

    for (int gpu = 0; has_room && gpu < *nr_gpus && gpu < GPU_LIMIT; gpu++)
        columns[gpu] = events + (ptrdiff_t)gpu * *nr_events;
    nvmon_markerGetRegion(c_string(copy, tag, length), nr_gpus, nr_events,
                          has_room ? columns : NULL, time, count);
}
