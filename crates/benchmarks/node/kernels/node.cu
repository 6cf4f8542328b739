// The node benchmarks' own kernels, for CUDA and HIP. Unless it says otherwise, each strides over its data.

typedef unsigned long long u64;
#define FOR_EACH(at, count) for (u64 at = (u64)blockIdx.x * blockDim.x + threadIdx.x; at < (count); at += (u64)gridDim.x * blockDim.x)

extern "C" __global__ void empty() {}

// Repeats `period` bytes over `bytes`.
extern "C" __global__ void tile(unsigned char *to, u64 bytes, const unsigned char *pattern, u64 period) {
    FOR_EACH(at, bytes) to[at] = pattern[at % period];
}

// The part of one of `threads` threads in a copy. It has four loads in flight before it stores, which a link with a long
// latency needs.
__device__ __forceinline__ void copy_part(uint4 *to, const uint4 *from, u64 bytes, u64 thread, u64 threads) {
    const u64 quarter = bytes / 64;
    for (u64 at = thread; at < quarter; at += threads) {
        const uint4 a = from[at], b = from[at + quarter], c = from[at + 2 * quarter], d = from[at + 3 * quarter];
        to[at] = a, to[at + quarter] = b, to[at + 2 * quarter] = c, to[at + 3 * quarter] = d;
    }
    for (u64 at = 64 * quarter + thread; at < bytes; at += threads) ((unsigned char *)to)[at] = ((const unsigned char *)from)[at];
}

extern "C" __global__ void copy_words(uint4 *to, const uint4 *from, u64 bytes) {
    copy_part(to, from, bytes, (u64)blockIdx.x * blockDim.x + threadIdx.x, (u64)gridDim.x * blockDim.x);
}

// Makes several copies at once, so that one launch loads all of a GPU's links. The blocks, whose number `copies` divides, are
// dealt to them in turn. `ends` has each one's target and source, as distances from `origin` modulo 2^64.
extern "C" __global__ void copy_several(const char *origin, const u64 *ends, u64 copies, u64 bytes) {
    const unsigned count = copies, copy = blockIdx.x % count;
    uint4 *to = (uint4 *)((u64)origin + ends[2 * copy]);
    const uint4 *from = (const uint4 *)((u64)origin + ends[2 * copy + 1]);
    copy_part(to, from, bytes, (u64)(blockIdx.x / count) * blockDim.x + threadIdx.x, (u64)(gridDim.x / count) * blockDim.x);
}

// STREAM's four loops. As in SuperBench, a thread takes just two elements, a block's width apart, and loads both before it stores.
#define STREAM(value)                                                                                        \
    const u64 first = 2ull * blockIdx.x * blockDim.x + threadIdx.x, second = first + blockDim.x;             \
    u64 at = first;                                                                                          \
    const double one = at < count ? value : 0;                                                               \
    at = second;                                                                                             \
    const double other = at < count ? value : 0;                                                             \
    if (first < count) c[first] = one;                                                                       \
    if (second < count) c[second] = other;
extern "C" __global__ void stream_copy(double *c, const double *a, const double *b, u64 count) { STREAM(a[at]) }
extern "C" __global__ void stream_scale(double *c, const double *a, const double *b, u64 count) { STREAM(11 * a[at]) }
extern "C" __global__ void stream_add(double *c, const double *a, const double *b, u64 count) { STREAM(a[at] + b[at]) }
extern "C" __global__ void stream_triad(double *c, const double *a, const double *b, u64 count) { STREAM(11 * a[at] + b[at]) }

// Holds each element of `runs` runs of `length` between two bounds. Bounds repeat every `across` elements of a run and
// every `down` runs; after each `batch` runs, the count along a run goes on. `wrong` gathers a count and the first place.
//
// An element is compared as its bits: signed, or for a float as sign and magnitude, which has the same order.
// A GPU divides slowly, so a block takes a piece of one run at a time, and divides only at its start.
extern "C" __global__ void compare(const void *data, u64 size, u64 is_float, u64 length, u64 runs, u64 batch,
                                   const long long *bounds, u64 across, u64 down, u64 *wrong) {
    const u64 piece_length = 64ull * blockDim.x, pieces_in_run = (length + piece_length - 1) / piece_length;
    const unsigned period = across, step = blockDim.x % period;
    const u64 magnitude = ~0ull >> (65 - 8 * size);
    u64 count = 0, first = ~0ull;
    for (u64 piece = blockIdx.x; piece < runs * pieces_in_run; piece += gridDim.x) {
        const u64 run = piece / pieces_in_run, start = (piece - run * pieces_in_run) * piece_length;
        const u64 end = run * length + (start + piece_length < length ? start + piece_length : length);
        const long long *own_bounds = bounds + 2 * (run % down * across);
        unsigned place = (run / batch * length + start + threadIdx.x) % across;
        for (u64 at = run * length + start + threadIdx.x; at < end; at += blockDim.x) {
            const long long bits = size == 1   ? ((const signed char *)data)[at]
                                   : size == 2 ? ((const short *)data)[at]
                                   : size == 4 ? ((const int *)data)[at]
                                               : ((const long long *)data)[at];
            const long long key = is_float && bits < 0 ? -(long long)(bits & magnitude) : bits;
            if ((key < own_bounds[2 * place] || key > own_bounds[2 * place + 1]) && count++ == 0) first = at;
            place += step;
            if (place >= period) place -= period;
        }
    }
    if (count > 0) {
        atomicAdd(&wrong[0], count);
        atomicMin(&wrong[1], first);
    }
}
