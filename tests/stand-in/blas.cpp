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
using namespace stand_in;
using Status = NAME(Status_t);

namespace {

constexpr Status SUCCESS = CONSTANT(_STATUS_SUCCESS), NOT_SUPPORTED = CONSTANT(_STATUS_NOT_SUPPORTED);
constexpr char ALGORITHM[] = "the algorithm";
constexpr size_t WORKSPACE_BYTES = 1 << 20;

struct Layout {
    DataType type;
    uint64_t rows, columns;
};
struct Description {
    NAME(ComputeType_t) compute;
    DataType scale;
    int32_t transpose_a = CONSTANT(_OP_N), transpose_b = CONSTANT(_OP_N);
};

Status admit(const Description &description, const Layout &a, const Layout &b, const Layout &d) {
    RULE(description.transpose_a == CONSTANT(_OP_T) && description.transpose_b == CONSTANT(_OP_N));
    RULE(a.type == b.type && a.rows == b.rows && d.rows == a.columns && d.columns == b.columns);
    if (a.type == TYPE(8I)) {
        RULE(d.type == TYPE(32I) && description.compute == CONSTANT(_COMPUTE_32I) && description.scale == TYPE(32I));
        RULE(a.rows % 16 == 0 && d.rows % 4 == 0 && d.columns % 4 == 0);
        return setting("STAND_IN_CAPABILITY", 90) < 75 ? NOT_SUPPORTED : SUCCESS;
    }
    RULE(a.type == TYPE(16F) && d.type == TYPE(32F) && description.compute == CONSTANT(_COMPUTE_32F) && description.scale == TYPE(32F));
    RULE(a.rows % 8 == 0);
    return SUCCESS;
}

template <class Input, class Sum> void product(const void *a, const void *b, void *d, const Layout &left, const Layout &out) {
    const size_t m = out.rows, n = out.columns, k = left.rows;
    const Input *first = (Input *)backing(a, sizeof(Input) * m * k), *second = (Input *)backing(b, sizeof(Input) * n * k);
    const std::vector<Sum> x(first, first + m * k), y(second, second + n * k);
    Sum *result = (Sum *)backing(d, sizeof(Sum) * m * n);
    for (size_t column = 0; column < n; column++)
        for (size_t row = 0; row < m; row++) {
            Sum sum = 0;
#pragma omp simd reduction(+ : sum)
            for (size_t at = 0; at < k; at++) sum += x[row * k + at] * y[column * k + at];
            result[column * m + row] = sum;
        }
}

}  // namespace

Status NAME(LtCreate)(NAME(LtHandle_t) *library) { return RULE(current >= 0), *library = (NAME(LtHandle_t)) new int(current), SUCCESS; }
Status NAME(LtDestroy)(NAME(LtHandle_t) library) { return delete (int *)library, SUCCESS; }

Status NAME(LtMatrixLayoutCreate)(NAME(LtMatrixLayout_t) *layout, DataType type, uint64_t rows, uint64_t columns, int64_t leading) {
    return RULE((uint64_t)leading == rows), *layout = (NAME(LtMatrixLayout_t)) new Layout{type, rows, columns}, SUCCESS;
}
Status NAME(LtMatrixLayoutDestroy)(NAME(LtMatrixLayout_t) layout) { return delete (Layout *)layout, SUCCESS; }

Status NAME(LtMatmulDescCreate)(NAME(LtMatmulDesc_t) *description, NAME(ComputeType_t) compute, DataType scale) {
    return *description = (NAME(LtMatmulDesc_t)) new Description{compute, scale}, SUCCESS;
}
Status NAME(LtMatmulDescSetAttribute)(NAME(LtMatmulDesc_t) handle, NAME(LtMatmulDescAttributes_t) attribute, const void *value, size_t bytes) {
    Description &description = *(Description *)handle;
    RULE(bytes == 4 && (attribute == CONSTANT(LT_MATMUL_DESC_TRANSA) || attribute == CONSTANT(LT_MATMUL_DESC_TRANSB)));
    return (attribute == CONSTANT(LT_MATMUL_DESC_TRANSA) ? description.transpose_a : description.transpose_b) = *(int32_t *)value, SUCCESS;
}
Status NAME(LtMatmulDescDestroy)(NAME(LtMatmulDesc_t) description) { return delete (Description *)description, SUCCESS; }

Status NAME(LtMatmulPreferenceCreate)(NAME(LtMatmulPreference_t) *preference) {
    return *preference = (NAME(LtMatmulPreference_t)) new uint64_t(0), SUCCESS;
}
Status NAME(LtMatmulPreferenceSetAttribute)(NAME(LtMatmulPreference_t) preference, NAME(LtMatmulPreferenceAttributes_t) attribute,
                                            const void *value, size_t bytes) {
    RULE(attribute == CONSTANT(LT_MATMUL_PREF_MAX_WORKSPACE_BYTES) && bytes == 8);
    return *(uint64_t *)preference = *(uint64_t *)value, SUCCESS;
}
Status NAME(LtMatmulPreferenceDestroy)(NAME(LtMatmulPreference_t) preference) { return delete (uint64_t *)preference, SUCCESS; }

Status NAME(LtMatmulAlgoGetHeuristic)(NAME(LtHandle_t), NAME(LtMatmulDesc_t) description, NAME(LtMatrixLayout_t) a, NAME(LtMatrixLayout_t) b,
                                      NAME(LtMatrixLayout_t) c, NAME(LtMatrixLayout_t) d, NAME(LtMatmulPreference_t) preference, int wanted,
                                      NAME(LtMatmulHeuristicResult_t) results[], int *found) {
    RULE(c == d && wanted == 1 && *(uint64_t *)preference >= WORKSPACE_BYTES);
    const Status status = admit(*(Description *)description, *(Layout *)a, *(Layout *)b, *(Layout *)d);
    results[0] = {};
    memcpy((void *)&results[0].algo, ALGORITHM, sizeof ALGORITHM);
    return *found = status == SUCCESS, status;
}

Status NAME(LtMatmul)(NAME(LtHandle_t) library, NAME(LtMatmulDesc_t) description, const void *alpha, const void *a, NAME(LtMatrixLayout_t) a_layout,
                      const void *b, NAME(LtMatrixLayout_t) b_layout, const void *beta, const void *c, NAME(LtMatrixLayout_t) c_layout, void *d,
                      NAME(LtMatrixLayout_t) d_layout, const NAME(LtMatmulAlgo_t) *algorithm, void *workspace, size_t workspace_bytes,
                      StreamHandle stream) {
    const Layout left = *(Layout *)a_layout, out = *(Layout *)d_layout;
    const bool integers = left.type == TYPE(8I);
    RULE(*(int *)library == current && admit(*(Description *)description, left, *(Layout *)b_layout, out) == SUCCESS);
    RULE(c == d && c_layout == d_layout && !memcmp(algorithm, ALGORITHM, sizeof ALGORITHM));
    RULE(*(int32_t *)beta == 0 && (integers ? *(int32_t *)alpha == 1 : *(float *)alpha == 1));
    RULE(workspace_bytes >= WORKSPACE_BYTES && backing(workspace, workspace_bytes));
    RULE(((uintptr_t)a | (uintptr_t)b | (uintptr_t)d | (uintptr_t)workspace) % 256 == 0);
    static int products;
    const bool worn = ++products >= 5, wrong = has_fault("broken") || (worn && has_fault("wrong"));
    const bool slow = (worn && has_fault("slow")) || (integers && has_fault("slow-int8"));
    if (worn && has_fault("idle")) return SUCCESS;
    enqueue(stream, [=] {
        (integers ? product<int8_t, int32_t> : product<_Float16, float>)(a, b, d, left, out);
        // Column 3 of D is row 3 of C. In a float, this bit is worth a half or less.
        if (wrong) ((uint32_t *)backing(d, 4))[3 * out.rows + 2] ^= integers ? 1 : 1 << 12;
        if (slow) usleep(50'000);
    });
    return SUCCESS;
}
