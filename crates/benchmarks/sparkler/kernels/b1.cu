// C[r][c] = popcount(left row r AND right row c) on tensor cores, for compute capability 8.0 and later.
//
// A block of 8 warps computes 128 rows by 256 columns of C, and a warp 64 by 64 of those. The panels pass through
// shared memory 64 bytes of a row at a time, in a ring of four stages that cp.async keeps filled. A stage is two
// steps of mma.m16n8k256, and each step's fragments are loaded while the step before it multiplies.

typedef unsigned long long u64;
constexpr unsigned ROWS = 128, COLUMNS = 256, THREADS = 256, STAGES = 4;
constexpr unsigned ROW_BYTES = 64, STAGE_BYTES = (ROWS + COLUMNS) * ROW_BYTES;
// Blocks that run together cover this many tiles down, and so share both panels in L2.
constexpr unsigned BAND = 16;

// Where a row's 16-byte chunk lies in a stage. Swapping chunks spreads any 8 rows that ldmatrix reads over all banks.
__device__ __forceinline__ unsigned place(unsigned row, unsigned chunk) {
    return row * ROW_BYTES + 16 * (chunk ^ (row / 2 % 4));
}

__device__ __forceinline__ void copy_chunk(unsigned to, const char *from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(to), "l"(from) : "memory");
}

// Four matrices of 8 rows by 16 bytes. Lanes 8i to 8i + 7 give the rows of matrix i.
__device__ __forceinline__ void load_matrices(unsigned (&to)[4], unsigned from) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(from)
                 : "memory");
}

__device__ __forceinline__ void multiply_add(unsigned (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm volatile("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// One step's operands for a warp: four fragments of 16 left rows, and four pairs of fragments of 8 right rows.
struct Fragments {
    unsigned left[4][4], right[4][4];
};

// `rows` is a multiple of 256, and `row_bytes` of 64.
extern "C" __global__ void __launch_bounds__(THREADS, 1)
    multiply_b1(const char *left, const char *right, unsigned *counts, u64 rows, u64 row_bytes) {
    extern __shared__ uint4 ring[];
    const unsigned base = __cvta_generic_to_shared(ring);

    const unsigned down = rows / ROWS, across = rows / COLUMNS;
    const unsigned band = blockIdx.x / (BAND * across) * BAND, within = blockIdx.x % (BAND * across);
    const unsigned height = down - band < BAND ? down - band : BAND;
    const u64 first_row = (u64)(band + within % height) * ROWS, first_column = (u64)(within / height) * COLUMNS;

    // Four threads copy a row, so the block copies 64 rows at a time. A stage holds the left rows, then the right.
    const unsigned copied_row = threadIdx.x / 4, copied_chunk = threadIdx.x % 4;
    left += (first_row + copied_row) * row_bytes + 16 * copied_chunk;
    right += (first_column + copied_row) * row_bytes + 16 * copied_chunk;
    const unsigned slices = row_bytes / ROW_BYTES;
    auto start_copy = [&](unsigned slice) {
        const unsigned to = base + slice % STAGES * STAGE_BYTES + place(copied_row, copied_chunk);
        if (slice < slices) {
#pragma unroll
            for (unsigned row = 0; row < ROWS + COLUMNS; row += THREADS / 4) {
                const char *from = row < ROWS ? left + row * row_bytes : right + (row - ROWS) * row_bytes;
                copy_chunk(to + row * ROW_BYTES, from + (u64)slice * ROW_BYTES);
            }
        }
        asm volatile("cp.async.commit_group;" : : : "memory");
    };
    // Waits for the oldest slice in flight, and for every warp to be done with the slice before it.
    auto await_copy = [&] {
        asm volatile("cp.async.wait_group %0;" : : "n"(STAGES - 2) : "memory");
        __syncthreads();
    };

    const unsigned lane = threadIdx.x % 32, warp_row = threadIdx.x / 32 % 2 * 64, warp_column = threadIdx.x / 64 * 64;
    auto load = [&](Fragments &to, unsigned slice, unsigned step) {
        const unsigned stage = base + slice % STAGES * STAGE_BYTES;
        // mma takes A as rows 0-7, rows 8-15, then the same for the next 128 bits; and B as 128 bits, then the next.
        const unsigned a = stage + place(warp_row + lane % 16, 2 * step + lane / 16);
        const unsigned b = stage + place(ROWS + warp_column + lane / 16 * 8 + lane % 8, 2 * step + lane / 8 % 2);
#pragma unroll
        for (unsigned i = 0; i < 4; i++) {
            load_matrices(to.left[i], a + 16 * i * ROW_BYTES);
            load_matrices(to.right[i], b + 16 * i * ROW_BYTES);
        }
    };
    unsigned sums[4][8][4] = {};
    auto multiply = [&](const Fragments &from) {
#pragma unroll
        for (unsigned i = 0; i < 4; i++) {
#pragma unroll
            for (unsigned j = 0; j < 8; j++)
                multiply_add(sums[i][j], from.left[i], from.right[j / 2][j % 2 * 2], from.right[j / 2][j % 2 * 2 + 1]);
        }
    };

    Fragments even, odd;
#pragma unroll
    for (unsigned slice = 0; slice < STAGES - 1; slice++) start_copy(slice);
    await_copy();
    load(even, 0, 0);
#pragma unroll 1
    for (unsigned slice = 0; slice < slices; slice++) {
        load(odd, slice, 1);
        start_copy(slice + STAGES - 1);
        multiply(even);
        await_copy();
        // After the last slice, this loads what is never used.
        load(even, slice + 1, 0);
        multiply(odd);
    }

    // A lane holds two neighbouring entries of row lane / 4, and the two that lie 8 rows below.
    counts += (first_row + warp_row + lane / 4) * rows + first_column + warp_column + lane % 4 * 2;
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
#pragma unroll
        for (unsigned j = 0; j < 8; j++) {
            *(uint2 *)(counts + 16 * i * rows + 8 * j) = make_uint2(sums[i][j][0], sums[i][j][1]);
            *(uint2 *)(counts + (16 * i + 8) * rows + 8 * j) = make_uint2(sums[i][j][2], sums[i][j][3]);
        }
    }
}
