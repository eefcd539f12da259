#include "agent/gpus/reading.h"

const char *gpu_state_name(enum gpu_state state)
{
    static const char *const names[GPU_STATE_COUNT] = {
        [GPU_STARTING] = "starting", [GPU_MEASURING] = "measuring", [GPU_SUSPENDED] = "suspended",
        [GPU_PAUSED] = "paused",     [GPU_LATE] = "late",           [GPU_LOST] = "lost",
        [GPU_DENIED] = "denied",     [GPU_FAILED] = "failed",
    };

    return names[state];
}

enum gpu_state gpu_state_after(int rc)
{
    switch (-rc) {
    case 0:
        return GPU_MEASURING;
    case EAGAIN:
        return GPU_SUSPENDED;
    case ENODEV:
        return GPU_LOST;
    case EACCES:
        return GPU_DENIED;
    default:
        return GPU_FAILED;
    }
}
