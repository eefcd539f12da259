#include "groups/gpu/unknown_event.h"

#include "collectors/gpu/counters.h"
#include "common/nearest.h"

#include <fnmatch.h>
#include <stdio.h>

#define LISTING "`hpmon-perfctr -G 0 -e` lists the events"

/* Patterns are separated by blanks. */
static const char cupti_names[] =
    "*__* *[._]SUM *[._]AVG *[._]MIN *[._]MAX *[._]PCT* *.PER_* SMSP_* DRAM_* L1TEX_* LTS_* "
    "FLOP_* INST_* GLD_* GST_* FB_SUBP* L2_SUBP* ACTIVE_CYCLES* ACTIVE_WARPS* ELAPSED_CYCLES* "
    "ACHIEVED_OCCUPANCY SM_EFFICIENCY";

static const struct {
    const char *names, *instead;
} substitutes[] = {
    { "*DADD* *DMUL* *DFMA* *FP64* *FP_64* *_DP*",
      "FP64_ACTIVE with TENSOR_FP64_ACTIVE, in the group FLOPS_DP" },
    { "*FADD* *FMUL* *FFMA* *FP32* *FP_32* *_SP*", "FP32_ACTIVE, in the group FLOPS_SP" },
    { "*HADD* *HMUL* *HFMA* *FP16* *FP_16* *_HP*", "FP16_ACTIVE, in the group FLOPS_HP" },
    { "*TENSOR*", "TENSOR_ACTIVE, in the group PIPES" },
    { "DRAM* FB_*", "MEMORY_RATE, in the group MEM" },
    { "PCIE* NVL*", "the group LINKS" },
    { "*WARPS* *OCCUPANCY* *CYCLES* *EFFICIENCY*", "SM_ACTIVE or SM_OCCUPANCY, in the group SM" },
};

static bool matches_any(const char *name, const char *patterns)
{
    char pattern[32];

    for (int length; sscanf(patterns, "%31s%n", pattern, &length) == 1; patterns += length)
        if (!fnmatch(pattern, name, FNM_CASEFOLD))
            return true;
    return false;
}

bool gpu_is_cupti_event(const char *name)
{
    return matches_any(name, cupti_names);
}

static int explain_cupti_event(const char *name, struct error *err)
{
    error_record(err, EINVAL,
                 "%.120s is a CUPTI event, which is out of the reach of NVML and so of hpmon",
                 name);
    for (size_t i = 0; i < COUNT_OF(substitutes); i++)
        if (matches_any(name, substitutes[i].names))
            return error_remedy(err, "the nearest is %s; for exact counts use Nsight Compute",
                                substitutes[i].instead);
    return error_remedy(err, LISTING "; for this event, use Nsight Compute");
}

int gpu_explain_unknown_event(const char *name, struct error *err)
{
    struct nearest nearest = { .typed = name };

    if (gpu_is_cupti_event(name))
        return explain_cupti_event(name, err);
    for (size_t i = 0; i < GPU_COUNTER_COUNT; i++)
        nearest_offer(&nearest, gpu_counters[i].name);
    error_record(err, EINVAL, "there is no GPU event named %.120s", name);
    if (!nearest_suggest(&nearest, err))
        error_remedy(err, LISTING "; NVML cannot read the events of CUPTI");
    return -EINVAL;
}
