// The stand-in under the names of HIP's runtime and of hipRTC. Their headers hold each definition to its prototype.
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <cstdio>
#include <cstring>

#include "device.h"
using namespace stand_in;

const char *hipGetErrorName(hipError_t error) { return error == hipErrorOutOfMemory ? "hipErrorOutOfMemory" : "hipErrorUnknown"; }
hipError_t hipGetDeviceCount(int *count) {
    // A code that is newer than the bindings.
    if (setting("STAND_IN_STATUS", 0)) return (hipError_t)setting("STAND_IN_STATUS", 0);
    return (*count = device_count("hip")) ? hipSuccess : hipErrorNoDevice;
}
hipError_t hipRuntimeGetVersion(int *version) { return *version = setting("STAND_IN_VERSION", 60342134), hipSuccess; }
hipError_t hipDeviceGetName(char *name, int length, hipDevice_t) { return snprintf(name, length, "Stand-in"), hipSuccess; }
hipError_t hipDeviceGetPCIBusId(char *id, int length, int device) { return snprintf(id, length, "0000:%xa:00.0", device), hipSuccess; }
hipError_t hipDeviceComputeCapability(int *major, int *minor, hipDevice_t) {
    const long capability = setting("STAND_IN_CAPABILITY", 94);
    return *major = capability / 10, *minor = capability % 10, hipSuccess;
}
hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int) {
    return RULE(attribute == hipDeviceAttributeMultiprocessorCount), *value = 1, hipSuccess;
}
hipError_t hipSetDevice(int device) { return RULE(device < device_count("hip")), current = device, hipSuccess; }

hipError_t hipMemGetInfo(size_t *free, size_t *total) { return *free = free_bytes(), *total = setting("STAND_IN_MEMORY", 16e9), hipSuccess; }
hipError_t hipMalloc(void **address, size_t bytes) { return (*address = allocate(bytes)) ? hipSuccess : hipErrorOutOfMemory; }
hipError_t hipFree(void *address) { return release(address), hipSuccess; }
hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
    return RULE(kind == hipMemcpyDefault), copy(to, from, bytes, stream), hipSuccess;
}
hipError_t hipMemsetAsync(void *to, int byte, size_t bytes, hipStream_t stream) { return fill(to, byte, bytes, stream), hipSuccess; }

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
    return RULE(flags == hipStreamNonBlocking), *stream = (hipStream_t)create_stream(), hipSuccess;
}
hipError_t hipStreamDestroy(hipStream_t stream) { return destroy_stream(stream), hipSuccess; }
hipError_t hipStreamSynchronize(hipStream_t stream) { return synchronize(stream), hipSuccess; }

hipError_t hipHostRegister(void *address, size_t bytes, unsigned flags) {
    return RULE(flags == (hipHostRegisterPortable | hipHostRegisterMapped)), pin(address, bytes), hipSuccess;
}
hipError_t hipHostGetDevicePointer(void **found, void *address, unsigned) { return *found = mapped(address), hipSuccess; }
hipError_t hipHostUnregister(void *address) { return unpin(address), hipSuccess; }
hipError_t hipDeviceCanAccessPeer(int *can, int device, int peer) { return *can = device != peer && setting("STAND_IN_PEERS", 1), hipSuccess; }
hipError_t hipDeviceEnablePeerAccess(int peer, unsigned) { return enable_peer(peer) ? hipSuccess : hipErrorPeerAccessAlreadyEnabled; }

hipError_t hipEventCreate(hipEvent_t *event) { return *event = (hipEvent_t) new Event{current}, hipSuccess; }
hipError_t hipEventDestroy(hipEvent_t event) { return delete (Event *)event, hipSuccess; }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) { return record(event, stream), hipSuccess; }
hipError_t hipEventSynchronize(hipEvent_t event) { return await(event), hipSuccess; }
hipError_t hipEventElapsedTime(float *time, hipEvent_t start, hipEvent_t end) { return *time = elapsed(start, end), hipSuccess; }

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode) { return begin_capture(stream), hipSuccess; }
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph) { return *graph = (hipGraph_t)end_capture(stream), hipSuccess; }
hipError_t hipGraphInstantiate(hipGraphExec_t *ready, hipGraph_t graph, hipGraphNode_t *, char *, size_t) {
    return *ready = (hipGraphExec_t)instantiate(graph), hipSuccess;
}
hipError_t hipGraphLaunch(hipGraphExec_t ready, hipStream_t stream) { return launch_graph(ready, stream), hipSuccess; }
hipError_t hipGraphDestroy(hipGraph_t graph) { return delete (Graph *)graph, hipSuccess; }
hipError_t hipGraphExecDestroy(hipGraphExec_t ready) { return delete (Graph *)ready, hipSuccess; }

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    RULE(!strstr((const char *)image, "asm") && "no PTX");
    return *module = (hipModule_t)load_module(image, ""), hipSuccess;
}
hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
    return *function = (hipFunction_t)find_function(module, name), hipSuccess;
}
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned blocks, unsigned gy, unsigned gz, unsigned threads, unsigned by,
                                 unsigned bz, unsigned shared_bytes, hipStream_t stream, void **arguments, void **extra) {
    RULE(gy * gz * by * bz == 1 && !extra);
    return launch(function, blocks, threads, shared_bytes, arguments, stream), hipSuccess;
}

// ROCm's releases differ in whether a list of strings is constant.
template <class List> static List list_type(hiprtcResult (*)(hiprtcProgram, int, List));
using Strings = decltype(list_type(hiprtcCompileProgram));
#define NAME(suffix) hiprtc##suffix
#define CODE(suffix) hiprtcGetCode##suffix
#define STRINGS Strings
#include "compiler.inc"
