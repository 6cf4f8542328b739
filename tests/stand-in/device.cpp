// The stand-in's memory and streams.
#include "device.h"

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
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
thread_local int current = -1;

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

void breach(const char *function, const char *rule) {
    fprintf(stderr, "stand-in: %s: broken rule: %s\n", function, rule);
    _Exit(99);
}

static std::string text(const char *name) { return getenv(name) ? getenv(name) : ""; }

long setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }

bool has_fault(const std::string &name) { return text("STAND_IN_FAULT") == name + ":" + std::to_string(current); }

int device_count(const std::string &vendor) { return text("STAND_IN_VENDOR") == vendor ? setting("STAND_IN_GPUS", 2) : 0; }

size_t free_bytes() {
    RULE(current >= 0);
    size_t left = setting("STAND_IN_MEMORY", 16'000'000'000);
    for (auto &[start, allocation] : allocations) left -= allocation.device == current ? allocation.bytes : 0;
    return left;
}

void *allocate(size_t bytes) {
    RULE(bytes > 0);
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
    return (char *)((uintptr_t)address ^ ON_DEVICE);
}

void enqueue(void *stream, std::function<void()> work) {
    RULE(stream && ((Stream *)stream)->device == current);
    ((Stream *)stream)->queue.push_back(work);
}

void synchronize(void *stream) {
    for (auto &work : std::exchange(((Stream *)stream)->queue, {})) work();
}

static char *either(const void *address, size_t bytes) {
    return (uintptr_t)address & ON_DEVICE ? backing(address, bytes) : (char *)address;
}

void copy(void *to, const void *from, size_t bytes, void *stream) {
    enqueue(stream, [=] { memcpy(either(to, bytes), either(from, bytes), bytes); });
}

void fill(void *to, int byte, size_t bytes, void *stream) {
    enqueue(stream, [=] { memset(backing(to, bytes), byte, bytes); });
}

}  // namespace stand_in
