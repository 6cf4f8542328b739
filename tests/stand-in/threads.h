// A GPU's threads on the CPU, with a model of the PTX instructions that we use, written from the PTX ISA manual.
//
// A block's threads are coroutines. Each warp runs as far ahead as the barriers let it, and an asynchronous copy spoils
// its destination when it is issued and fills it only when it is waited for, so that a missing barrier gives wrong sums.
#pragma once
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include "device.h"

#define __global__
#define __device__ static
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(...)

struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
alignas(16) static char dynamic_shared[100 << 10];
static unsigned shared_bytes;

static uint2 make_uint2(unsigned x, unsigned y) { return {x, y}; }
static uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }
static float __uint_as_float(unsigned bits) { float value; memcpy(&value, &bits, 4); return value; }
static unsigned __float2uint_rz(float value) { return value > 0 ? (unsigned)std::min(value, 4e9f) : 0; }
static size_t __cvta_generic_to_shared(const void *address) { return (const char *)address - dynamic_shared; }
template <class T> static T atomicAdd(T *sum, T term) { return std::exchange(*sum, *sum + term); }
template <class T> static T atomicMin(T *least, T value) { return std::exchange(*least, std::min(*least, value)); }

struct Operand {
    uint64_t value;
    unsigned *place = nullptr;
    explicit Operand(unsigned &value) : value(value), place(&value) {}
    explicit Operand(const unsigned &value) : value(value) {}
    explicit Operand(const void *address) : value((uint64_t)address) {}
};

struct Thread {
    enum State { READY, AT_WARP, AT_BLOCK, DONE } state;
    // It starts from a context, and goes on by jumps, which need no system call.
    ucontext_t context;
    jmp_buf paused;
    char stack[64 << 10];
    const char *instruction;
    std::vector<Operand> operands;
    // Groups of asynchronous copies, the last of them still open.
    std::deque<std::vector<std::pair<char *, const char *>>> copies;
};
static Thread threads[1024];
static jmp_buf scheduler;
static std::function<void()> body;

static void pause_thread(Thread::State state) {
    threads[threadIdx.x].state = state;
    if (!_setjmp(threads[threadIdx.x].paused)) _longjmp(scheduler, 1);
}

static void run_thread(Thread &thread) {
    if (_setjmp(scheduler)) return;
    if (thread.state == Thread::READY) setcontext(&thread.context);
    _longjmp(thread.paused, 1);
}

static void __syncthreads() { pause_thread(Thread::AT_BLOCK); }

static char *shared_chunk(uint64_t address) {
    RULE(address % 16 == 0 && address + 16 <= shared_bytes);
    return dynamic_shared + address;
}

static bool is(const char *instruction, const char *opcode) { return strncmp(instruction, opcode, strlen(opcode)) == 0; }

// One instruction. Its operands are put in the order in which its text names them.
static void ptx(const char *instruction, std::initializer_list<Operand> listed) {
    Thread &thread = threads[threadIdx.x];
    auto &operands = thread.operands;
    operands.clear();
    static std::map<const char *, std::vector<int>> orders;
    const auto [order, is_new] = orders.try_emplace(instruction);
    for (const char *at = instruction; is_new && (at = strchr(at, '%')); at++) order->second.push_back(atoi(at + 1));
    for (int number : order->second) operands.push_back(listed.begin()[number]);
    if (is(instruction, "cp.async.cg.shared.global [%0], [%1], 16;")) {
        RULE(operands[1].value % 16 == 0);
        thread.copies.back().push_back({(char *)memset(shared_chunk(operands[0].value), 0xff, 16), (char *)operands[1].value});
    } else if (is(instruction, "cp.async.commit_group;")) {
        thread.copies.emplace_back();
    } else if (is(instruction, "cp.async.wait_group ")) {
        for (; thread.copies.size() - 1 > operands[0].value; thread.copies.pop_front())
            for (auto [to, from] : thread.copies.front()) memcpy(to, from, 16);
    } else {
        thread.instruction = instruction;
        pause_thread(Thread::AT_WARP);
    }
}

// Threads 8i to 8i + 7 give the rows of matrix i, and four consecutive threads receive the 16 bytes of a row.
static void ldmatrix(unsigned warp) {
    for (unsigned matrix = 0; matrix < 4; matrix++) {
        unsigned banks = 0;
        for (unsigned lane = 0; lane < 32; lane++) {
            uint64_t row = threads[warp + 8 * matrix + lane / 4].operands[4].value;
            memcpy(threads[warp + lane].operands[matrix].place, shared_chunk(row) + 4 * (lane % 4), 4);
            banks |= 1u << (row / 4 + lane % 4) % 32;
        }
        RULE(banks == ~0u && "no bank conflict");
    }
}

// The fragments of mma.m16n8k256, a register of 32 elements at a time. The operands are d[4], a[4], b[2] and c[4].
static void mma(unsigned warp) {
    unsigned a[16][8], b[8][8];
    for (unsigned lane = 0; lane < 32; lane++) {
        const unsigned group = lane >> 2, in_group = lane % 4;
        const auto &operands = threads[warp + lane].operands;
        for (unsigned i = 0; i < 128; i += 32)
            a[i < 32 || (64 <= i && i < 96) ? group : group + 8][(in_group * 32 + (i >= 64 ? 128 : 0)) / 32] = operands[4 + i / 32].value;
        for (unsigned i = 0; i < 64; i += 32) b[group][(in_group * 32 + (i >= 32 ? 128 : 0)) / 32] = operands[8 + i / 32].value;
    }
    for (unsigned lane = 0; lane < 32; lane++) {
        const auto &operands = threads[warp + lane].operands;
        for (unsigned i = 0; i < 4; i++) {
            const unsigned row = (lane >> 2) + (i >= 2 ? 8 : 0), column = lane % 4 * 2 + (i & 1);
            unsigned sum = operands[10 + i].value;
            for (unsigned word = 0; word < 8; word++) sum += __builtin_popcount(a[row][word] & b[column][word]);
            *operands[i].place = sum;
        }
    }
}

// Runs a warp until it ends or reaches a barrier of the block.
static void run_warp(unsigned warp) {
    for (const unsigned end = std::min(warp + 32, blockDim.x);;) {
        for (threadIdx.x = warp; threadIdx.x < end; threadIdx.x++) run_thread(threads[threadIdx.x]);
        const Thread &first = threads[warp];
        for (unsigned lane = warp; lane < end; lane++)
            RULE(threads[lane].state == first.state && (first.state != Thread::AT_WARP || threads[lane].instruction == first.instruction));
        if (first.state != Thread::AT_WARP) return;
        const bool loads = is(first.instruction, "ldmatrix.sync.aligned.m8n8.x4.shared.b16 ");
        RULE(loads || is(first.instruction, "mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc "));
        (loads ? ldmatrix : mma)(warp);
    }
}

static void run_block() {
    memset(dynamic_shared, 0xff, shared_bytes);
    for (unsigned index = 0; index < blockDim.x; index++) {
        Thread &thread = threads[index];
        thread.state = Thread::READY;
        getcontext(&thread.context);
        thread.context.uc_stack = {thread.stack, 0, sizeof thread.stack};
        makecontext(&thread.context, [] { body(), pause_thread(Thread::DONE); }, 0);
        thread.copies.assign(1, {});
    }
    do {
        for (unsigned warp = 0; warp < blockDim.x; warp += 32) {
            run_warp(warp);
            RULE(threads[warp].state == threads[0].state && "all threads reach each barrier");
        }
    } while (threads[0].state != Thread::DONE);
}

template <class T> static T on_the_host(T argument) {
    static_assert(sizeof(T) == 8, "gpu::Argument passes 8 bytes");
    if constexpr (std::is_pointer_v<T>) return (T)stand_in::backing(argument, 1);
    else return argument;
}

template <class... Parameters, size_t... At>
static std::function<void()> bound(void (*kernel)(Parameters...), void **arguments, std::index_sequence<At...>) {
    return [kernel, values = std::tuple<Parameters...>(*(Parameters *)arguments[At]...)] { kernel(on_the_host(std::get<At>(values))...); };
}

template <class... Parameters>
static std::function<void()> bind_launch(void (*kernel)(Parameters...), unsigned blocks, unsigned size, unsigned shared, void **arguments) {
    return [=, call = bound(kernel, arguments, std::index_sequence_for<Parameters...>())] {
        body = call, gridDim.x = blocks, blockDim.x = size, shared_bytes = shared;
        for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) run_block();
    };
}

#define EXPORT(kernel) \
    auto bind_##kernel = +[](unsigned blocks, unsigned size, unsigned shared, void **arguments) { \
        return bind_launch(kernel, blocks, size, shared, arguments); \
    };
