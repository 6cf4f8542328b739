// The stand-in under the names of NVIDIA's driver and of NVRTC. Their headers hold each definition to its prototype.
#include <cuda.h>
#include <nvrtc.h>

#include <cstdio>
#include <cstring>

#include "device.h"
using namespace stand_in;

static bool started;
static long capability() { return setting("STAND_IN_CAPABILITY", 90); }

CUresult cuInit(unsigned flags) {
    RULE(flags == 0);
    started = device_count("cuda") > 0;
    return started ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}
CUresult cuDriverGetVersion(int *version) { return *version = setting("STAND_IN_DRIVER", 13000), CUDA_SUCCESS; }
CUresult cuGetErrorName(CUresult error, const char **name) {
    return *name = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_UNKNOWN", CUDA_SUCCESS;
}
CUresult cuDeviceGetCount(int *count) { return RULE(started), *count = device_count("cuda"), CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int index) { return RULE(started && index < device_count("cuda")), *device = index, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char *name, int length, CUdevice) { return snprintf(name, length, "Stand-in"), CUDA_SUCCESS; }
// With STAND_IN_MIG=1 the devices are instances of one GPU.
CUresult cuDeviceGetPCIBusId(char *id, int length, CUdevice device) {
    return snprintf(id, length, "0000:%XA:00.0", setting("STAND_IN_MIG", 0) ? 0 : device), CUDA_SUCCESS;
}
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) { return *uuid = {{(char)device}}, CUDA_SUCCESS; }
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
    switch (attribute) {
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return *value = capability() / 10, CUDA_SUCCESS;
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return *value = capability() % 10, CUDA_SUCCESS;
        case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return *value = 1, CUDA_SUCCESS;
        case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return *value = 1000, CUDA_SUCCESS;
        case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return *value = 4000, CUDA_SUCCESS;
        default: breach(__func__, "a known attribute");
    }
}
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { return *context = (CUcontext)(device + 1l), CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext context) { return current = (long)context - 1, CUDA_SUCCESS; }

CUresult cuMemGetInfo(size_t *free, size_t *total) { return *free = free_bytes(), *total = setting("STAND_IN_MEMORY", 16e9), CUDA_SUCCESS; }
CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    return (*address = (CUdeviceptr)allocate(bytes)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}
CUresult cuMemFree(CUdeviceptr address) { return release((void *)address), CUDA_SUCCESS; }
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return copy((void *)to, (void *)from, bytes, stream), CUDA_SUCCESS;
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes, CUstream stream) {
    return fill((void *)to, byte, bytes, stream), CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    return RULE(flags == CU_STREAM_NON_BLOCKING), *stream = (CUstream)create_stream(), CUDA_SUCCESS;
}
CUresult cuStreamDestroy(CUstream stream) { return destroy_stream(stream), CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream stream) { return synchronize(stream), CUDA_SUCCESS; }

CUresult cuMemHostRegister(void *address, size_t bytes, unsigned flags) {
    return RULE(flags == (CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP)), pin(address, bytes), CUDA_SUCCESS;
}
CUresult cuMemHostGetDevicePointer(CUdeviceptr *found, void *address, unsigned) { return *found = (CUdeviceptr)mapped(address), CUDA_SUCCESS; }
CUresult cuMemHostUnregister(void *address) { return unpin(address), CUDA_SUCCESS; }
CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) { return *can = device != peer && setting("STAND_IN_PEERS", 1), CUDA_SUCCESS; }
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned) { return enable_peer((long)peer - 1) ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED; }

CUresult cuEventCreate(CUevent *event, unsigned flags) { return RULE(flags == CU_EVENT_DEFAULT), *event = (CUevent) new Event{current}, CUDA_SUCCESS; }
CUresult cuEventDestroy(CUevent event) { return delete (Event *)event, CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent event, CUstream stream) { return record(event, stream), CUDA_SUCCESS; }
CUresult cuEventSynchronize(CUevent event) { return await(event), CUDA_SUCCESS; }
// Like an old driver, it has only the first version.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float *time, CUevent start, CUevent end) { return *time = elapsed(start, end), CUDA_SUCCESS; }

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) { return begin_capture(stream), CUDA_SUCCESS; }
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) { return *graph = (CUgraph)end_capture(stream), CUDA_SUCCESS; }
CUresult cuGraphInstantiateWithFlags(CUgraphExec *ready, CUgraph graph, unsigned long long) {
    return *ready = (CUgraphExec)instantiate(graph), CUDA_SUCCESS;
}
CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) { return launch_graph(ready, stream), CUDA_SUCCESS; }
CUresult cuGraphDestroy(CUgraph graph) { return delete (Graph *)graph, CUDA_SUCCESS; }
CUresult cuGraphExecDestroy(CUgraphExec ready) { return delete (Graph *)ready, CUDA_SUCCESS; }

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    return *module = (CUmodule)load_module(image, "--gpu-architecture=sm_" + std::to_string(capability())), CUDA_SUCCESS;
}
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    return *function = (CUfunction)find_function(module, name), CUDA_SUCCESS;
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int bytes) {
    return RULE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES), allow_shared(function, bytes), CUDA_SUCCESS;
}
CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned gy, unsigned gz, unsigned threads, unsigned by, unsigned bz,
                        unsigned shared_bytes, CUstream stream, void **arguments, void **extra) {
    RULE(gy * gz * by * bz == 1 && !extra);
    return launch(function, blocks, threads, shared_bytes, arguments, stream), CUDA_SUCCESS;
}

#define NAME(suffix) nvrtc##suffix
#define CODE(suffix) nvrtcGetCUBIN##suffix
#define STRINGS const char *const *
#include "compiler.inc"
