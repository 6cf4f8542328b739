// The functions of NVML that we use. Most others are absent, as on an old driver.
//
// STAND_IN_NVML changes what a GPU answers: `watts:1=500,lost:2=1` gives GPU 1 a lower limit, and loses GPU 2.
#include "device.h"
#include <cstdio>
#include <cstdlib>
#include <unistd.h>

namespace {

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6, DRIVER_NOT_LOADED = 9, GPU_IS_LOST = 15 };
const unsigned NVLINKS = 18;

// A handle is a GPU's number plus one.
unsigned long long setting(size_t device, const std::string &name, unsigned long long usual = 0) {
    std::string all = std::string(",") + (getenv("STAND_IN_NVML") ?: "");
    std::string start = "," + name + ":" + std::to_string(device - 1) + "=";
    size_t found = all.find(start);
    return found == all.npos ? usual : strtoull(all.c_str() + found + start.size(), nullptr, 0);
}

template <class T> int answer(size_t device, T *value, unsigned long long given) {
    while (setting(device, "stuck")) pause();
    *value = given;
    return setting(device, "lost") ? GPU_IS_LOST : SUCCESS;
}

struct Memory {
    unsigned version;
    unsigned long long total, reserved, free, used;
};

} // namespace

extern "C" {
int nvmlInit_v2() { return setting(1, "unloaded") ? DRIVER_NOT_LOADED : SUCCESS; }
int nvmlShutdown() { return SUCCESS; }
int nvmlSystemGetDriverVersion(char *text, unsigned length) { return snprintf(text, length, "580.%llu", setting(1, "driver")), SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { return *count = stand_in::device_count("cuda"), SUCCESS; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, size_t *device) { return *device = index + 1, SUCCESS; }
int nvmlDeviceGetHandleByPciBusId_v2(const char *id, size_t *device) {
    unsigned bus;
    if (sscanf(id, "0000:%x:00.0", &bus) != 1 || bus % 16 != 10) return NOT_FOUND;
    return *device = bus / 16 + 1, SUCCESS;
}
int nvmlDeviceGetSerial(size_t device, char *text, unsigned length) { return snprintf(text, length, "16500%zu", device - 1), SUCCESS; }
int nvmlDeviceGetVbiosVersion(size_t device, char *text, unsigned length) { return snprintf(text, length, "96.%llu", setting(device, "vbios")), SUCCESS; }
int nvmlDeviceGetTemperature(size_t device, int, unsigned *degrees) { return answer(device, degrees, 40 + device); }
int nvmlDeviceGetEnforcedPowerLimit(size_t device, unsigned *milliwatts) { return answer(device, milliwatts, 1000 * setting(device, "watts", 700)); }
int nvmlDeviceGetPcieReplayCounter(size_t device, unsigned *count) { return answer(device, count, setting(device, "replays")); }
int nvmlDeviceGetCurrentClocksThrottleReasons(size_t device, unsigned long long *bits) { return answer(device, bits, setting(device, "events", 1)); }
int nvmlDeviceGetEccMode(size_t device, int *now, int *pending) { return *pending = 1, answer(device, now, setting(device, "ecc", 1)); }
int nvmlDeviceGetTotalEccErrors(size_t device, int is_uncorrected, int, unsigned long long *count) {
    return answer(device, count, setting(device, is_uncorrected ? "uncorrected" : "corrected"));
}
int nvmlDeviceGetMemoryInfo_v2(size_t device, Memory *memory) {
    *memory = {memory->version, 80ull << 30, 0, 0, 0};
    return answer(device, &memory->used, setting(device, "used_mib", 500) << 20);
}

// A GPU that is `old` retires pages, and any other remaps rows.
int nvmlDeviceGetRemappedRows(size_t device, unsigned *corrected, unsigned *uncorrected, unsigned *pending, unsigned *failed) {
    if (setting(device, "old")) return NOT_SUPPORTED;
    *corrected = *uncorrected = setting(device, "remapped");
    *failed = setting(device, "failed");
    return answer(device, pending, setting(device, "pending"));
}
int nvmlDeviceGetRetiredPagesPendingStatus(size_t device, int *pending) {
    return setting(device, "old") ? answer(device, pending, setting(device, "pending")) : NOT_SUPPORTED;
}

// As on an H100 PCIe card, 12 of the links are active.
int nvmlDeviceGetNvLinkState(size_t device, unsigned link, int *is_active) {
    return link < NVLINKS ? answer(device, is_active, link < setting(device, "nvlinks", 12)) : INVALID_ARGUMENT;
}
int nvmlDeviceGetNvLinkErrorCounter(size_t device, unsigned link, int counter, unsigned long long *count) {
    RULE(link < NVLINKS);
    return answer(device, count, link == 3 && counter == 0 ? setting(device, "nvlink_replays") : 0);
}
}
