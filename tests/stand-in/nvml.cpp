// The few functions of NVML that show our use of it. The others are absent, as on an old driver.
#include "device.h"

extern "C" {
int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { return *count = stand_in::device_count("cuda"), 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, size_t *device) { return *device = index + 1, 0; }
int nvmlDeviceGetTemperature(size_t device, int, unsigned *degrees) { return *degrees = 40 + device, 0; }
int nvmlDeviceGetEnforcedPowerLimit(size_t, unsigned *milliwatts) { return *milliwatts = 700'000, 0; }
}
