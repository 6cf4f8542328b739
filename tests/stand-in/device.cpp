// The stand-in's memory and streams.
#include "device.h"

#include <sys/mman.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <utility>

namespace stand_in {

// With this bit set, an address is not one that the host can read through.
constexpr uintptr_t ON_DEVICE = 1ull << 62;
constexpr size_t PAGE = 4096, ALIGNMENT = 256;

struct Allocation {
    size_t bytes;
    int device;
};
static std::map<uintptr_t, Allocation> allocations;
// A pinned allocation's device.
constexpr int HOST = -1;
static std::set<std::pair<int, int>> peers;
static std::set<Stream *> streams, running;
static Stream *working;
thread_local int current = -1;
// Whether a copy engine is at work, which needs no peer access.
static bool copying;

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

void breach(const char *function, const char *rule) {
    fprintf(stderr, "stand-in: %s: broken rule: %s\n", function, rule);
    _Exit(99);
}

static std::string text(const char *name) { return getenv(name) ? getenv(name) : ""; }

long setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }

bool has_fault(const std::string &name, int device) { return text("STAND_IN_FAULT") == name + ":" + std::to_string(device); }

bool has_fault(const std::string &name) { return has_fault(name, current); }

int device_count(const std::string &vendor) { return text("STAND_IN_VENDOR") == vendor ? setting("STAND_IN_GPUS", 2) : 0; }

size_t free_bytes() {
    RULE(current >= 0);
    size_t left = setting("STAND_IN_MEMORY", 16'000'000'000);
    for (auto &[start, allocation] : allocations) left -= allocation.device == current ? allocation.bytes : 0;
    return left;
}

void *allocate(size_t bytes) {
    RULE(bytes > 0);
    for (Stream *stream : streams) RULE(!stream->capture);
    if (bytes > free_bytes()) return nullptr;
    size_t span = round_up(bytes, PAGE);
    char *pages = (char *)mmap(nullptr, span + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    RULE(pages != MAP_FAILED && mprotect(pages + span, PAGE, PROT_NONE) == 0);
    char *start = pages + span - round_up(bytes, ALIGNMENT);
    // A workspace is large, and nothing here reads it.
    memset(start, 0xab, std::min<size_t>(bytes, 16 << 20));
    allocations[(uintptr_t)start | ON_DEVICE] = {bytes, current};
    return (void *)((uintptr_t)start | ON_DEVICE);
}

void release(void *address) {
    auto found = allocations.find((uintptr_t)address);
    RULE(found != allocations.end());
    munmap((void *)((found->first ^ ON_DEVICE) / PAGE * PAGE), round_up(found->second.bytes, PAGE) + PAGE);
    allocations.erase(found);
}

char *backing(const void *address, size_t bytes) {
    auto after = allocations.upper_bound((uintptr_t)address);
    RULE(after != allocations.begin() && "the address is on a device");
    auto &[start, allocation] = *--after;
    RULE((uintptr_t)address + bytes <= start + allocation.bytes);
    RULE(copying || allocation.device == HOST || allocation.device == current || peers.count({current, allocation.device}));
    return (char *)((uintptr_t)address ^ ON_DEVICE);
}

void pin(void *address, size_t bytes) {
    RULE(current >= 0 && (uintptr_t)address % PAGE == 0);
    allocations[(uintptr_t)address | ON_DEVICE] = {bytes, HOST};
}

void unpin(void *address) { RULE(allocations.erase((uintptr_t)address | ON_DEVICE) == 1 && !((uintptr_t)address & ON_DEVICE)); }

void *mapped(void *address) { return RULE(allocations.count((uintptr_t)address | ON_DEVICE)), (void *)((uintptr_t)address | ON_DEVICE); }

bool enable_peer(int peer) { return RULE(peer != current), peers.insert({current, peer}).second; }

void *create_stream() { return RULE(current >= 0), *streams.insert(new Stream{current}).first; }

void destroy_stream(void *stream) { streams.erase((Stream *)stream), delete (Stream *)stream; }

void enqueue(void *handle, std::function<void()> work) {
    Stream *stream = (Stream *)handle;
    RULE(stream && stream->device == current);
    stream->capture ? stream->capture->push_back(work) : stream->queue.push_back(work);
}

static void advance(Stream *stream) {
    const auto work = stream->queue.front();
    const int before = std::exchange(current, stream->device);
    stream->queue.pop_front(), running.insert(stream);
    Stream *const outer = std::exchange(working, stream);
    work();
    running.erase(stream), current = before, working = outer;
}

void spend(double milliseconds) { working->milliseconds += milliseconds; }

bool advance_another() {
    static Stream *last;
    for (size_t tries = streams.size(); tries > 0; tries--) {
        const auto next = streams.upper_bound(last);
        last = *(next == streams.end() ? streams.begin() : next);
        if (!running.count(last) && !last->queue.empty()) return advance(last), true;
    }
    return false;
}

void synchronize(void *stream) {
    RULE(!((Stream *)stream)->capture);
    while (!((Stream *)stream)->queue.empty()) advance((Stream *)stream);
}

void record(void *handle, void *stream) {
    Event *event = (Event *)handle;
    RULE(event->device == current && !((Stream *)stream)->capture);
    event->stream = stream, event->milliseconds = -1;
    enqueue(stream, [=] {
        const std::chrono::duration<double, std::milli> now = std::chrono::steady_clock::now().time_since_epoch();
        event->milliseconds = setting("STAND_IN_CLOCK", 0) ? working->milliseconds : now.count();
    });
}

void await(void *event) { RULE(((Event *)event)->stream), synchronize(((Event *)event)->stream); }

float elapsed(void *start, void *end) {
    RULE(((Event *)start)->milliseconds >= 0 && ((Event *)end)->milliseconds >= 0);
    // With STAND_IN_ZEROS=N, one interval in N falls within a tick.
    static long readings;
    if (setting("STAND_IN_ZEROS", 0) && ++readings % setting("STAND_IN_ZEROS", 0) == 0) return 0;
    // STAND_IN_MILLISECONDS fixes every interval, so that formulas can be checked.
    return setting("STAND_IN_MILLISECONDS", 0) ?: ((Event *)end)->milliseconds - ((Event *)start)->milliseconds;
}

void begin_capture(void *stream) { RULE(!std::exchange(((Stream *)stream)->capture, new Graph)); }

void *end_capture(void *stream) { return RULE(((Stream *)stream)->capture), std::exchange(((Stream *)stream)->capture, nullptr); }

void *instantiate(void *graph) {
    for (Stream *stream : streams) RULE(!stream->capture && "every capture has ended before a graph is instantiated");
    return new Graph(*(Graph *)graph);
}

void launch_graph(void *graph, void *stream) {
    for (auto &work : *(Graph *)graph) enqueue(stream, work);
}

static char *either(const void *address, size_t bytes) {
    return (uintptr_t)address & ON_DEVICE ? backing(address, bytes) : (char *)address;
}

static int device_of(const void *address) {
    return (uintptr_t)address & ON_DEVICE ? (--allocations.upper_bound((uintptr_t)address))->second.device : HOST;
}

void copy(void *to, const void *from, size_t bytes, void *stream) {
    enqueue(stream, [=] {
        copying = true;
        memcpy(either(to, bytes), either(from, bytes), bytes);
        if (bytes >= PAGE && has_fault("flip")) either(to, bytes)[bytes / 2] ^= 1;
        copying = false;
        const int source = device_of(from), target = device_of(to);
        const bool is_between_peers = source != target && source != HOST && target != HOST;
        spend(is_between_peers && (has_fault("slow-link", source) || has_fault("slow-link", target)) ? 0.375 : 0.25);
    });
}

void fill(void *to, int byte, size_t bytes, void *stream) {
    enqueue(stream, [=] { memset(backing(to, bytes), byte, bytes), spend(0.25); });
}

}  // namespace stand_in
