// cuBLASLt or, with -DAMD, hipBLASLt. Every constant is the header's, so a wrong one of ours is a breach.
//
// Faults, from a device's fifth product on: wrong (one entry), idle (nothing is written), slow (50 ms more).
// And from the first: broken (one entry), slow-int8.
#ifdef AMD
#include <hipblaslt/hipblaslt.h>
#define NAME(suffix) hipblas##suffix
#define CONSTANT(suffix) HIPBLAS##suffix
#define TYPE(suffix) HIP_R_##suffix
typedef hipDataType DataType;
typedef hipStream_t StreamHandle;
#else
#include <cublasLt.h>
#define NAME(suffix) cublas##suffix
#define CONSTANT(suffix) CUBLAS##suffix
#define TYPE(suffix) CUDA_R_##suffix
typedef cudaDataType_t DataType;
typedef cudaStream_t StreamHandle;
#endif

#include <unistd.h>

#include <cstring>

#include "device.h"
#include "numbers.h"
using namespace stand_in;
using Status = NAME(Status_t);

namespace {

constexpr Status SUCCESS = CONSTANT(_STATUS_SUCCESS);
#ifdef AMD
// hipBLASLt gives this for what it has not implemented.
constexpr Status NOT_SUPPORTED = HIPBLAS_STATUS_INTERNAL_ERROR;
#else
constexpr Status NOT_SUPPORTED = CUBLAS_STATUS_NOT_SUPPORTED;
#endif
constexpr char ALGORITHM[] = "the algorithm";
constexpr size_t WORKSPACE_BYTES = 1 << 20;

struct Layout {
    DataType type;
    uint64_t rows, columns;
    int32_t batch = 1;
    int64_t stride = 0;
};
struct Description {
    NAME(ComputeType_t) compute;
    DataType scale;
    int32_t transpose_a = CONSTANT(_OP_N), transpose_b = CONSTANT(_OP_N);
    // For fp4: the tables of A's and B's factors, and how many of the two have been said to be for blocks of 16.
    const void *factors[2] = {};
    int block_modes = 0;
};

// A row of the library's table of types, and the least capability that has it.
struct Types {
    DataType a, b, d, scale;
    NAME(ComputeType_t) compute;
    long capability;
};
const Types SUPPORTED[] = {
    {TYPE(64F), TYPE(64F), TYPE(64F), TYPE(64F), CONSTANT(_COMPUTE_64F), 0},
    {TYPE(32F), TYPE(32F), TYPE(32F), TYPE(32F), CONSTANT(_COMPUTE_32F), 0},
    {TYPE(16F), TYPE(16F), TYPE(32F), TYPE(32F), CONSTANT(_COMPUTE_32F), 0},
    {TYPE(16F), TYPE(16F), TYPE(16F), TYPE(32F), CONSTANT(_COMPUTE_32F), 0},
    {TYPE(16BF), TYPE(16BF), TYPE(16BF), TYPE(32F), CONSTANT(_COMPUTE_32F), 80},
    {TYPE(8I), TYPE(8I), TYPE(32I), TYPE(32I), CONSTANT(_COMPUTE_32I), 75},
#ifdef AMD
    {TYPE(8F_E4M3_FNUZ), TYPE(8F_E4M3_FNUZ), TYPE(16F), TYPE(32F), CONSTANT(_COMPUTE_32F), 94},
#else
    {TYPE(16F), TYPE(16F), TYPE(16F), TYPE(16F), CUBLAS_COMPUTE_16F, 0},
    {TYPE(32F), TYPE(32F), TYPE(32F), TYPE(32F), CUBLAS_COMPUTE_32F_FAST_TF32, 80},
    {TYPE(8F_E4M3), TYPE(8F_E4M3), TYPE(16F), TYPE(32F), CUBLAS_COMPUTE_32F, 89},
    {TYPE(8F_E5M2), TYPE(8F_E4M3), TYPE(16F), TYPE(32F), CUBLAS_COMPUTE_32F, 89},
    {TYPE(4F_E2M1), TYPE(4F_E2M1), TYPE(16F), TYPE(32F), CUBLAS_COMPUTE_32F, 100},
#endif
};

bool is_fp4(DataType type) {
#ifndef AMD
    return type == TYPE(4F_E2M1);
#endif
    return false;
}

Format format(DataType type) {
#ifndef AMD
    if (type == TYPE(8F_E4M3) || type == TYPE(8F_E5M2)) return type == TYPE(8F_E4M3) ? E4M3 : E5M2;
#endif
    return type == TYPE(64F) ? F64 : type == TYPE(32F) ? F32 : type == TYPE(16F) ? F16 : type == TYPE(16BF) ? BF16
         : type == TYPE(8I) ? I8 : type == TYPE(32I) ? I32 : E4M3_FNUZ;
}

Status admit(const Description &description, const Layout &a, const Layout &b, const Layout &d) {
    RULE(description.transpose_a == CONSTANT(_OP_T) && description.transpose_b == CONSTANT(_OP_N));
    RULE(a.rows == b.rows && d.rows == a.columns && d.columns == b.columns && a.rows * format(a.type).bytes % 16 == 0);
    for (const Layout &each : {a, b, d}) RULE(each.batch == d.batch && (each.batch == 1 || (uint64_t)each.stride == each.rows * each.columns));
    RULE(!is_fp4(a.type) || (a.rows % 32 == 0 && description.block_modes == 2 && description.factors[0] && description.factors[1]));
    RULE(format(a.type).bytes > 1 || (d.rows % 4 == 0 && d.columns % 4 == 0));
    for (const Types &row : SUPPORTED)
        if (row.a == a.type && row.b == b.type && row.d == d.type && row.scale == description.scale && row.compute == description.compute)
            return setting("STAND_IN_CAPABILITY", 94) < row.capability ? NOT_SUPPORTED : SUCCESS;
    breach(__func__, "a combination of types in the library's table");
}

template <class Sum> std::vector<Sum> values(const void *matrix, const Layout &layout) {
    std::vector<Sum> all(layout.rows * layout.columns * layout.batch);
    if (is_fp4(layout.type)) {
        const char *pairs = backing(matrix, all.size() / 2);
        for (size_t at = 0; at < all.size(); at++) {
            const int bits = pairs[at / 2] >> (at % 2 * 4), exponent = bits >> 1 & 3, mantissa = bits & 1;
            all[at] = (bits & 8 ? -1 : 1) * (exponent ? ldexp(2 + mantissa, exponent - 2) : mantissa / 2.0);
        }
        return all;
    }
    const Format type = format(layout.type);
    const char *data = backing(matrix, all.size() * type.bytes);
    for (size_t at = 0; at < all.size(); at++) all[at] = type.read(data, at);
    return all;
}

template <class Sum> void product(const void *a, const void *b, void *d, const Layout &left, const Layout &right, const Layout &out) {
    const size_t m = out.rows, n = out.columns, k = left.rows;
    const std::vector<Sum> x = values<Sum>(a, left), y = values<Sum>(b, right);
    const Format type = format(out.type);
    char *result = backing(d, type.bytes * m * n * out.batch);
    for (size_t column = 0; column < n * out.batch; column++)
        for (size_t row = 0; row < m; row++) {
            const Sum *first = &x[(column / n * m + row) * k], *second = &y[column * k];
            Sum sum = 0;
#pragma omp simd reduction(+ : sum)
            for (size_t at = 0; at < k; at++) sum += first[at] * second[at];
            type.write(result, column * m + row, sum);
        }
}

}  // namespace

Status NAME(LtCreate)(NAME(LtHandle_t) *library) { return RULE(current >= 0), *library = (NAME(LtHandle_t)) new int(current), SUCCESS; }
Status NAME(LtDestroy)(NAME(LtHandle_t) library) { return delete (int *)library, SUCCESS; }

Status NAME(LtMatrixLayoutCreate)(NAME(LtMatrixLayout_t) *layout, DataType type, uint64_t rows, uint64_t columns, int64_t leading) {
    return RULE((uint64_t)leading == rows), *layout = (NAME(LtMatrixLayout_t)) new Layout{type, rows, columns}, SUCCESS;
}
Status NAME(LtMatrixLayoutSetAttribute)(NAME(LtMatrixLayout_t) handle, NAME(LtMatrixLayoutAttribute_t) attribute, const void *value, size_t bytes) {
    Layout &layout = *(Layout *)handle;
    if (attribute == CONSTANT(LT_MATRIX_LAYOUT_BATCH_COUNT)) return RULE(bytes == 4), layout.batch = *(int32_t *)value, SUCCESS;
    return RULE(attribute == CONSTANT(LT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) && bytes == 8), layout.stride = *(int64_t *)value, SUCCESS;
}
Status NAME(LtMatrixLayoutDestroy)(NAME(LtMatrixLayout_t) layout) { return delete (Layout *)layout, SUCCESS; }

Status NAME(LtMatmulDescCreate)(NAME(LtMatmulDesc_t) *description, NAME(ComputeType_t) compute, DataType scale) {
    return *description = (NAME(LtMatmulDesc_t)) new Description{compute, scale}, SUCCESS;
}
Status NAME(LtMatmulDescSetAttribute)(NAME(LtMatmulDesc_t) handle, NAME(LtMatmulDescAttributes_t) attribute, const void *value, size_t bytes) {
    Description &description = *(Description *)handle;
#ifndef AMD
    if (attribute == CUBLASLT_MATMUL_DESC_FAST_ACCUM) return RULE(bytes == 1), SUCCESS;
    if (attribute == CUBLASLT_MATMUL_DESC_A_SCALE_MODE || attribute == CUBLASLT_MATMUL_DESC_B_SCALE_MODE)
        return RULE(bytes == 4 && *(int32_t *)value == CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3), description.block_modes++, SUCCESS;
    if (attribute == CUBLASLT_MATMUL_DESC_A_SCALE_POINTER || attribute == CUBLASLT_MATMUL_DESC_B_SCALE_POINTER)
        return RULE(bytes == 8), description.factors[attribute == CUBLASLT_MATMUL_DESC_B_SCALE_POINTER] = *(void **)value, SUCCESS;
#endif
    RULE(bytes == 4 && (attribute == CONSTANT(LT_MATMUL_DESC_TRANSA) || attribute == CONSTANT(LT_MATMUL_DESC_TRANSB)));
    return (attribute == CONSTANT(LT_MATMUL_DESC_TRANSA) ? description.transpose_a : description.transpose_b) = *(int32_t *)value, SUCCESS;
}
Status NAME(LtMatmulDescDestroy)(NAME(LtMatmulDesc_t) description) { return delete (Description *)description, SUCCESS; }

Status NAME(LtMatmulPreferenceCreate)(NAME(LtMatmulPreference_t) *preference) {
    return *preference = (NAME(LtMatmulPreference_t)) new uint64_t(0), SUCCESS;
}
Status NAME(LtMatmulPreferenceSetAttribute)(NAME(LtMatmulPreference_t) preference, NAME(LtMatmulPreferenceAttributes_t) attribute,
                                            const void *value, size_t bytes) {
    RULE(bytes == 8);
#ifndef AMD
    if (attribute == CUBLASLT_MATMUL_PREF_IMPL_MASK) {
        const uint64_t left_out = ~*(uint64_t *)value;
        RULE(left_out == CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA || left_out == CUBLASLT_NUMERICAL_IMPL_FLAGS_TENSOR_OP_MASK);
        return SUCCESS;
    }
#endif
    return RULE(attribute == CONSTANT(LT_MATMUL_PREF_MAX_WORKSPACE_BYTES)), *(uint64_t *)preference = *(uint64_t *)value, SUCCESS;
}
Status NAME(LtMatmulPreferenceDestroy)(NAME(LtMatmulPreference_t) preference) { return delete (uint64_t *)preference, SUCCESS; }

Status NAME(LtMatmulAlgoGetHeuristic)(NAME(LtHandle_t), NAME(LtMatmulDesc_t) description, NAME(LtMatrixLayout_t) a, NAME(LtMatrixLayout_t) b,
                                      NAME(LtMatrixLayout_t) c, NAME(LtMatrixLayout_t) d, NAME(LtMatmulPreference_t) preference, int wanted,
                                      NAME(LtMatmulHeuristicResult_t) results[], int *found) {
    RULE(c == d && wanted >= 2 && *(uint64_t *)preference >= WORKSPACE_BYTES);
    const Status status = admit(*(Description *)description, *(Layout *)a, *(Layout *)b, *(Layout *)d);
    for (int index : {0, 1}) results[index] = {}, memcpy((void *)&results[index].algo, ALGORITHM, sizeof ALGORITHM);
    return *found = 2 * (status == SUCCESS), status;
}

Status NAME(LtMatmul)(NAME(LtHandle_t) library, NAME(LtMatmulDesc_t) description, const void *alpha, const void *a, NAME(LtMatrixLayout_t) a_layout,
                      const void *b, NAME(LtMatrixLayout_t) b_layout, const void *beta, const void *c, NAME(LtMatrixLayout_t) c_layout, void *d,
                      NAME(LtMatrixLayout_t) d_layout, const NAME(LtMatmulAlgo_t) *algorithm, void *workspace, size_t workspace_bytes,
                      StreamHandle stream) {
    const Layout left = *(Layout *)a_layout, right = *(Layout *)b_layout, out = *(Layout *)d_layout;
    const bool integers = left.type == TYPE(8I);
    RULE(*(int *)library == current && admit(*(Description *)description, left, right, out) == SUCCESS);
    RULE(c == d && c_layout == d_layout && !memcmp(algorithm, ALGORITHM, sizeof ALGORITHM));
    const Format scale = format(((Description *)description)->scale), result = format(out.type);
    RULE(scale.read((char *)beta, 0) == 0 && scale.read((char *)alpha, 0) == 1);
    RULE(workspace_bytes >= WORKSPACE_BYTES && backing(workspace, workspace_bytes));
    RULE(((uintptr_t)a | (uintptr_t)b | (uintptr_t)d | (uintptr_t)workspace) % 256 == 0);
    static int products;
    const bool worn = ++products >= 5, wrong = has_fault("broken") || (worn && has_fault("wrong"));
    const bool slow = (worn && has_fault("slow")) || (integers && has_fault("slow-int8"));
    if (worn && has_fault("idle")) return SUCCESS;
    const Description described = *(Description *)description;
    const bool is_slow_by_clock = has_fault("slow");
    enqueue(stream, [=] {
        for (int side = 0; side < 2 && is_fp4(left.type); side++) {
            const size_t count = ((side ? right : left).columns + 127) / 128 * 128 * ((left.rows + 63) / 64 * 4) * out.batch;
            const char *factors = backing(described.factors[side], count);
            for (size_t at = 0; at < count; at++) RULE(E4M3.read(factors, at) == 1);
        }
        spend(is_slow_by_clock ? 1.5 : 1);
        (integers ? product<int32_t> : left.type == TYPE(64F) ? product<double> : product<float>)(a, b, d, left, right, out);
        // Column 3 of D is row 3 of C. The bit is an integer's last, a 16-bit float's sign, or worth 1/2048 of an fp32.
        const size_t bit = integers ? 0 : result.bytes == 2 ? 15 : result.bytes == 4 ? 12 : 30;
        if (wrong) backing(d, 4)[(3 * out.rows + 2) * result.bytes + bit / 8] ^= 1 << bit % 8;
        if (slow) usleep(50'000);
    });
    return SUCCESS;
}
