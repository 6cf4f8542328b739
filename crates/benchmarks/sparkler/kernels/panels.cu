// Sparkler's work around the product, for CUDA and HIP. A block takes a row at a time.

typedef unsigned long long u64;
constexpr unsigned STRIDES = 499;

// Sixteen fields of a row, from `field` on, as bits. `Content::write_row` does the same on the host.
__device__ unsigned sixteen_fields(bool random, u64 vector, unsigned stride, unsigned field) {
    if (random) {
        u64 mixed = ((vector << 32) + field / 64 + 1) * 0x9e3779b97f4a7c15ull;
        mixed = (mixed ^ mixed >> 31) * 0xbf58476d1ce4e5b9ull;
        return (mixed ^ mixed >> 29) >> field % 64 & 0xffff;
    }
    unsigned ones = 0;
    for (unsigned at = (field + stride - 1) / stride * stride - field; at < 16; at += stride) ones |= 1u << at;
    return ones;
}

__device__ unsigned four_bytes(unsigned ones) { return (ones & 15) * 0x204081u & 0x01010101u; }

__device__ unsigned two_halves(unsigned ones) { return ((ones & 1) | (ones & 2) << 15) * 0x3c00u; }

__device__ uint4 eight_halves(unsigned ones) {
    return make_uint4(two_halves(ones), two_halves(ones >> 2), two_halves(ones >> 4), two_halves(ones >> 6));
}

// Writes a panel whose elements have 1, 8 or 16 bits, with zeros in its padding.
extern "C" __global__ void generate(void *panel, u64 bits, u64 rows, u64 fields, u64 all_rows, u64 all_fields, u64 random,
                                    u64 first) {
    const unsigned groups = all_fields / 16;
    for (u64 row = blockIdx.x; row < all_rows; row += gridDim.x) {
        const unsigned stride = 1 + (first + row) % STRIDES;
        for (unsigned group = threadIdx.x; group < groups; group += blockDim.x) {
            const unsigned field = 16 * group;
            unsigned ones = row < rows && field < fields ? sixteen_fields(random, first + row, stride, field) : 0;
            if (field < fields && fields - field < 16) ones &= (1u << (fields - field)) - 1;
            const u64 at = row * groups + group;
            if (bits == 1) {
                ((unsigned short *)panel)[at] = ones;
            } else if (bits == 8) {
                ((uint4 *)panel)[at] =
                    make_uint4(four_bytes(ones), four_bytes(ones >> 4), four_bytes(ones >> 8), four_bytes(ones >> 12));
            } else {
                ((uint4 *)panel)[2 * at] = eight_halves(ones);
                ((uint4 *)panel)[2 * at + 1] = eight_halves(ones >> 8);
            }
        }
    }
}

// Compares every entry of C with the closed form, and hashes the computed values.
// `totals` gathers the hash, the number of wrong entries, and the least of their places as row << 32 | column.
extern "C" __global__ void check(const unsigned *counts, u64 floats, u64 rows, u64 pitch, const unsigned *closed_form,
                                 u64 first_left, u64 first_right, u64 rows_owned, u64 columns_owned, u64 own, u64 *totals) {
    __shared__ u64 block_hash;
    if (threadIdx.x == 0) block_hash = 0;
    __syncthreads();
    u64 hash = 0, wrong = 0, first_wrong = ~0ull;
    const unsigned phase = first_right % STRIDES;
    for (u64 row = blockIdx.x; row < rows; row += gridDim.x) {
        const unsigned *expected = closed_form + (first_left + row) % STRIDES * STRIDES;
        const unsigned begin = own ? row + 1 : 0, end = row < rows_owned ? columns_owned : 0;
#pragma unroll 4
        for (unsigned column = threadIdx.x; column < rows; column += blockDim.x) {
            const unsigned stored = counts[row * pitch + column], right = expected[(phase + column) % STRIDES];
            const unsigned entry = floats ? __float2uint_rz(__uint_as_float(stored)) : stored;
            if (floats ? __uint_as_float(stored) != (float)right : stored != right)
                if (wrong++ == 0) first_wrong = row << 32 | column;
            if (begin <= column && column < end)
                hash += 1 + (entry * (first_left + row) * (first_right + column) & ((1ull << 40) - 1));
        }
    }
    if (wrong > 0) {
        atomicAdd(&totals[1], wrong);
        atomicMin(&totals[2], first_wrong);
    }
    atomicAdd(&block_hash, hash);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(&totals[0], block_hash);
}
