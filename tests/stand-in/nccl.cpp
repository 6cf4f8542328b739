// NCCL and RCCL. Ranks pass their data through files, in a folder that the unique id names.
//
// Faults: a device that is `frozen` sends nothing from its tenth message on, and says nothing. With `cut`, every rank's
// communicator then reports a remote error. One that `never-joins` hangs in ncclCommInitRank, as those that wait for it would,
// and one that `never-leaves` in ncclCommDestroy. On one that `refuses`, ncclSend gives an error.
#include <nccl.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <map>
#include <sstream>
#include <utility>

#include "device.h"
#include "numbers.h"
using namespace stand_in;

struct ncclComm {
    std::string folder;
    int rank, ranks, device;
    std::map<int, long> sent, received;
    // Another thread sets it.
    std::atomic<bool> is_aborted = false;
};

namespace {

int depth, communicators;
bool is_joining_for_ever;
// The receives of the open group, which follow all its sends.
std::vector<std::function<void()>> deferred;

Format format(ncclDataType_t type) {
    const std::map<ncclDataType_t, Format> known{{ncclInt8, I8},     {ncclUint8, I8},    {ncclInt32, I32},   {ncclInt64, I64},
                                                 {ncclFloat16, F16}, {ncclFloat32, F32}, {ncclFloat64, F64}, {ncclBfloat16, BF16}};
    return RULE(known.count(type)), known.at(type);
}

std::string path(ncclComm_t comm, int from, int to, long number) {
    return comm->folder + "/" + std::to_string(from) + "-" + std::to_string(to) + "-" + std::to_string(number);
}

// Queues work on the communicator's device, which need not be the current one.
void queue(ncclComm_t comm, void *stream, std::function<void()> work) {
    RULE((depth > 0 || communicators == 1) && !comm->is_aborted);
    const int before = std::exchange(current, comm->device);
    enqueue(stream, work), current = before;
}

// On a pretend node, bytes pass the adapter that NCCL_IB_HCA names. It counts them, and has the speed of its file `bytes_per_us`.
void pass_adapter(const char *counter, size_t bytes) {
    const char *sysfs = getenv("SHAKEDOWN_SYSFS"), *setting = getenv("NCCL_IB_HCA");
    if (!sysfs || !setting) return;
    const std::string list = setting;
    RULE(list[0] == '=' && "without it the name is a prefix");
    const std::string port = sysfs + ("/class/infiniband/" + list.substr(1, list.find(':') - 1)) + "/ports/1/";
    size_t count, bytes_per_us;
    if (std::ifstream(port + counter) >> count) std::ofstream(port + counter) << count + bytes;
    if (std::ifstream(port + "bytes_per_us") >> bytes_per_us) usleep(bytes / bytes_per_us);
}

void send(ncclComm_t comm, void *stream, int peer, const void *from, size_t offset, size_t bytes) {
    queue(comm, stream, [=] {
        const std::string name = path(comm, comm->rank, peer, comm->sent[peer]++);
        if (comm->sent[peer] >= 10 && has_fault("cut")) std::ofstream(comm->folder + "/cut");
        if (comm->sent[peer] >= 10 && (has_fault("frozen") || has_fault("cut"))) return;
        pass_adapter("hw_counters/tx_bytes", bytes);
        std::ofstream(name + "+").write(backing((char *)from + offset, bytes), bytes);
        rename((name + "+").c_str(), name.c_str());
    });
}

// Writes the message of one peer, or the sum of several peers'.
void receive(ncclComm_t comm, void *stream, int first, int last, void *to, size_t offset, size_t count, Format type) {
    const auto work = [=] {
        char *target = backing((char *)to + offset, count * type.bytes);
        for (int peer = first; peer <= last; peer++) {
            const std::string name = path(comm, peer, comm->rank, comm->received[peer]++);
            for (int waits = 0; access(name.c_str(), R_OK) != 0; waits++) {
                if (comm->is_aborted) return;
                RULE(waits < 300'000 && "every rank takes part, or the wait is aborted");
                if (!advance_another()) usleep(200);
            }
            std::ostringstream data;
            data << std::ifstream(name).rdbuf(), unlink(name.c_str());
            const std::string message = data.str();
            RULE(message.size() == count * type.bytes);
            pass_adapter("hw_counters/rx_bytes", message.size());
            if (peer == first) memcpy(target, message.data(), message.size());
            for (size_t at = 0; peer > first && at < count; at++) type.write(target, at, type.read(target, at) + type.read(message.data(), at));
        }
        if (has_fault("flip") && count * type.bytes >= 256) target[count * type.bytes - 1] ^= 0x20;
    };
    depth ? deferred.push_back([=] { queue(comm, stream, work); }) : queue(comm, stream, work);
}

// Every rank sends to every rank: part `peer` when `scatters`, and else all.
void send_to_all(ncclComm_t comm, void *stream, const void *from, size_t bytes, bool scatters) {
    for (int peer = 0; peer < comm->ranks; peer++) send(comm, stream, peer, from, scatters * peer * bytes, bytes);
}

}  // namespace

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    snprintf(id->internal, sizeof id->internal, "%s/stand-in-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    return RULE(mkdtemp(id->internal)), ncclSuccess;
}
ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank) {
    RULE(current >= 0 && rank < ranks && (++communicators == 1 || depth > 0));
    *comm = new ncclComm{id.internal, rank, ranks, current};
    is_joining_for_ever |= has_fault("never-joins");
    return ncclSuccess;
}
ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    while (has_fault("never-leaves", comm->device)) pause();
    return RULE(!comm->is_aborted), communicators--, delete comm, ncclSuccess;
}
ncclResult_t ncclCommAbort(ncclComm_t comm) { return RULE(!comm->is_aborted.exchange(true)), ncclSuccess; }
ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state) {
    return *state = access((comm->folder + "/cut").c_str(), F_OK) == 0 ? ncclRemoteError : ncclSuccess, ncclSuccess;
}
ncclResult_t ncclGroupStart() { return depth++, ncclSuccess; }
ncclResult_t ncclGroupEnd() {
    while (is_joining_for_ever) pause();
    for (auto &work : std::exchange(deferred, {})) work();
    return RULE(depth-- == 1), ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
    RULE(op == ncclSum), send_to_all(comm, stream, from, count * format(type).bytes, false);
    return receive(comm, stream, 0, comm->ranks - 1, to, 0, count, format(type)), ncclSuccess;
}
ncclResult_t ncclReduceScatter(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
    RULE(op == ncclSum), send_to_all(comm, stream, from, count * format(type).bytes, true);
    return receive(comm, stream, 0, comm->ranks - 1, to, 0, count, format(type)), ncclSuccess;
}
ncclResult_t ncclReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
    RULE(op == ncclSum), send(comm, stream, root, from, 0, count * format(type).bytes);
    if (comm->rank == root) receive(comm, stream, 0, comm->ranks - 1, to, 0, count, format(type));
    return ncclSuccess;
}
ncclResult_t ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t type, int root, ncclComm_t comm, cudaStream_t stream) {
    if (comm->rank == root) send_to_all(comm, stream, from, count * format(type).bytes, false);
    return receive(comm, stream, root, root, to, 0, count, format(type)), ncclSuccess;
}
ncclResult_t ncclAllGather(const void *from, void *to, size_t count, ncclDataType_t type, ncclComm_t comm, cudaStream_t stream) {
    send_to_all(comm, stream, from, count * format(type).bytes, false);
    for (int peer = 0; peer < comm->ranks; peer++) receive(comm, stream, peer, peer, to, peer * count * format(type).bytes, count, format(type));
    return ncclSuccess;
}
ncclResult_t ncclSend(const void *from, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
    if (has_fault("refuses", comm->device)) return ncclSystemError;
    return RULE(depth > 0), send(comm, stream, peer, from, 0, count * format(type).bytes), ncclSuccess;
}
ncclResult_t ncclRecv(void *to, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
    return RULE(depth > 0), receive(comm, stream, peer, peer, to, 0, count, format(type)), ncclSuccess;
}
