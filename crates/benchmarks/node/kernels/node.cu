// The node benchmarks' own kernels, for CUDA and HIP. All but the first stride over their data.

typedef unsigned long long u64;
#define FOR_EACH(at, count) for (u64 at = (u64)blockIdx.x * blockDim.x + threadIdx.x; at < (count); at += (u64)gridDim.x * blockDim.x)

extern "C" __global__ void empty() {}

// Repeats `period` bytes over `bytes`.
extern "C" __global__ void tile(unsigned char *to, u64 bytes, const unsigned char *pattern, u64 period) {
    FOR_EACH(at, bytes) to[at] = pattern[at % period];
}

// Each thread has four loads in flight before it stores, which a link with a long latency needs.
extern "C" __global__ void copy_words(uint4 *to, const uint4 *from, u64 bytes) {
    const u64 words = bytes / 16, quarter = words / 4;
    FOR_EACH(at, quarter) {
        const uint4 a = from[at], b = from[at + quarter], c = from[at + 2 * quarter], d = from[at + 3 * quarter];
        to[at] = a, to[at + quarter] = b, to[at + 2 * quarter] = c, to[at + 3 * quarter] = d;
    }
    FOR_EACH(at, bytes - 64 * quarter) ((unsigned char *)to)[64 * quarter + at] = ((const unsigned char *)from)[64 * quarter + at];
}

// Holds each element of `runs` runs of `length` between two bounds. Bounds repeat every `across` elements of a run and
// every `down` runs; after each `batch` runs, the count along a run goes on. `wrong` gathers a count and the first place.
//
// An element is compared as its bits: signed, or for a float as sign and magnitude, which has the same order.
extern "C" __global__ void compare(const void *data, u64 size, u64 is_float, u64 length, u64 runs, u64 batch,
                                   const long long *bounds, u64 across, u64 down, u64 *wrong) {
    u64 count = 0, first = ~0ull;
    FOR_EACH(at, length * runs) {
        const long long bits = size == 1   ? ((const signed char *)data)[at]
                               : size == 2 ? ((const short *)data)[at]
                               : size == 4 ? ((const int *)data)[at]
                                           : ((const long long *)data)[at];
        const long long key = is_float && bits < 0 ? -(long long)(bits & (~0ull >> (65 - 8 * size))) : bits;
        const u64 run = at / length, place = run % down * across + (run / batch * length + at % length) % across;
        if ((key < bounds[2 * place] || key > bounds[2 * place + 1]) && count++ == 0) first = at;
    }
    if (count > 0) {
        atomicAdd(&wrong[0], count);
        atomicMin(&wrong[1], first);
    }
}
