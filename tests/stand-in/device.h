// A stand-in for the GPU libraries, for tests. It computes on the CPU, and ends the process at a breach of their rules.
//
// It proves our logic and says nothing of hardware. Like a real device:
//  - its addresses cannot be read through by the host, and its memory starts as rubbish and ends at a guard page;
//  - queued work is done only when the stream is synchronised;
//  - it runs our own kernels' source, through threads.h.
//
// STAND_IN_VENDOR (cuda or hip), STAND_IN_GPUS, STAND_IN_MEMORY and STAND_IN_CAPABILITY describe the node.
// STAND_IN_FAULT, such as wrong:1, gives a device a fault. blas.cpp lists most; `flip` spoils what a device receives,
// by a copy of 4 KiB or more or by a collective. nccl.cpp has those of the network.
//
// With STAND_IN_CLOCK=1 each stream has a clock of its own, on which a product takes 1 ms, and any other work 0.25. A device
// with the fault `slow` then takes half as long again for a product, and one with `slow-link` for a copy with a peer.
#pragma once
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#define RULE(condition) ((condition) ? (void)0 : stand_in::breach(__func__, #condition))

namespace stand_in {

struct Stream {
    int device;
    std::deque<std::function<void()>> queue;
    // While a graph is being captured, work goes there instead.
    std::vector<std::function<void()>> *capture = nullptr;
    double milliseconds = 0;
};
struct Event {
    int device;
    void *stream = nullptr;
    double milliseconds = -1;
};
using Graph = std::vector<std::function<void()>>;
struct Function;

[[noreturn]] void breach(const char *function, const char *rule);
long setting(const char *name, long otherwise);
bool has_fault(const std::string &name, int device);
bool has_fault(const std::string &name);
int device_count(const std::string &vendor);
extern thread_local int current;

size_t free_bytes();
void *allocate(size_t bytes);
void release(void *address);
// The real memory behind a range of a device's addresses.
char *backing(const void *address, size_t bytes);

void pin(void *address, size_t bytes);
void unpin(void *address);
void *mapped(void *address);
// False when the current device could already reach the peer.
bool enable_peer(int peer);

void *create_stream();
void destroy_stream(void *stream);
// Does one piece of the work that another stream has queued, as another device would have by now.
bool advance_another();
void record(void *event, void *stream);
void await(void *event);
float elapsed(void *start, void *end);
void begin_capture(void *stream);
void *end_capture(void *stream);
void *instantiate(void *graph);
void launch_graph(void *graph, void *stream);

// Lets time pass on the clock of the stream whose work is being done.
void spend(double milliseconds);
void enqueue(void *stream, std::function<void()> work);
void synchronize(void *stream);
void copy(void *to, const void *from, size_t bytes, void *stream);
void fill(void *to, int byte, size_t bytes, void *stream);

// A compiled "image" is the target's name, a line feed, and the source.
void *load_module(const void *image, const std::string &target);
Function *find_function(void *module, const char *name);
void allow_shared(void *function, unsigned bytes);
void launch(void *function, unsigned blocks, unsigned threads, unsigned shared_bytes, void **arguments, void *stream);

}  // namespace stand_in
