// The classic cuBLAS functions. With the fault `broken`, the sums lack their last term.
#include <cublas_v2.h>

#include <complex>

#include "device.h"
#include "numbers.h"
using namespace stand_in;

struct cublasContext {
    int device;
    void *stream = nullptr;
};

namespace {

struct Operand {
    const void *data;
    cublasOperation_t operation;
    int leading;
    long long stride;
};

// An entry has `parts` numbers of a type.
cublasStatus_t multiply(cublasHandle_t handle, int m, int n, int k, const void *alpha, Operand a, Operand b, const void *beta, Operand c,
                        int batch, Format type, int parts) {
    RULE(handle->device == current && *(const float *)alpha == 1 && batch > 0);
    RULE(parts == 1 || (((const float *)alpha)[1] == 0 && ((const float *)beta)[1] == 0));
    RULE(a.leading == (a.operation == CUBLAS_OP_N ? m : k) && b.leading == (b.operation == CUBLAS_OP_N ? k : n) && c.leading == m);
    const double old_share = *(const float *)beta;
    const int terms = k - has_fault("broken");
    const auto entry = [=](const Operand &matrix, int product, int row, int column) {
        if (matrix.operation == CUBLAS_OP_T) std::swap(row, column);
        const size_t bytes = parts * type.bytes, place = product * matrix.stride + (size_t)column * matrix.leading + row;
        return backing((const char *)matrix.data + place * bytes, bytes);
    };
    const auto value = [=](const char *data) { return std::complex<double>(type.read(data, 0), parts == 2 ? type.read(data, 1) : 0); };
    enqueue(handle->stream, [=] {
        for (int product = 0; product < batch; product++)
            for (int column = 0; column < n; column++)
                for (int row = 0; row < m; row++) {
                    char *result = entry(c, product, row, column);
                    std::complex<double> sum = old_share ? old_share * value(result) : 0;
                    for (int term = 0; term < terms; term++) sum += value(entry(a, product, row, term)) * value(entry(b, product, term, column));
                    type.write(result, 0, sum.real());
                    if (parts == 2) type.write(result, 1, sum.imag());
                }
    });
    return CUBLAS_STATUS_SUCCESS;
}

Format format(cudaDataType a, cudaDataType b, cudaDataType c, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    RULE(a == b && b == c && (a == CUDA_R_32F || a == CUDA_R_16F) && compute == CUBLAS_COMPUTE_32F);
    RULE(algorithm == CUBLAS_GEMM_DEFAULT || algorithm == CUBLAS_GEMM_DEFAULT_TENSOR_OP);
    return a == CUDA_R_32F ? F32 : F16;
}

}  // namespace

cublasStatus_t cublasCreate(cublasHandle_t *handle) { return RULE(current >= 0), *handle = new cublasContext{current}, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasDestroy(cublasHandle_t handle) { return delete handle, CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) { return handle->stream = stream, CUBLAS_STATUS_SUCCESS; }

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const float *alpha,
                           const float *a, int lda, const float *b, int ldb, const float *beta, float *c, int ldc) {
    return multiply(handle, m, n, k, alpha, {a, op_a, lda}, {b, op_b, ldb}, beta, {c, CUBLAS_OP_N, ldc}, 1, F32, 1);
}
cublasStatus_t cublasCgemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const cuComplex *alpha,
                           const cuComplex *a, int lda, const cuComplex *b, int ldb, const cuComplex *beta, cuComplex *c, int ldc) {
    return multiply(handle, m, n, k, alpha, {a, op_a, lda}, {b, op_b, ldb}, beta, {c, CUBLAS_OP_N, ldc}, 1, F32, 2);
}
cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                                         const float *alpha, const float *a, int lda, long long a_stride, const float *b, int ldb,
                                         long long b_stride, const float *beta, float *c, int ldc, long long c_stride, int batch) {
    return multiply(handle, m, n, k, alpha, {a, op_a, lda, a_stride}, {b, op_b, ldb, b_stride}, beta, {c, CUBLAS_OP_N, ldc, c_stride}, batch, F32, 1);
}
cublasStatus_t cublasCgemm3mStridedBatched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                                           const cuComplex *alpha, const cuComplex *a, int lda, long long a_stride, const cuComplex *b, int ldb,
                                           long long b_stride, const cuComplex *beta, cuComplex *c, int ldc, long long c_stride, int batch) {
    return multiply(handle, m, n, k, alpha, {a, op_a, lda, a_stride}, {b, op_b, ldb, b_stride}, beta, {c, CUBLAS_OP_N, ldc, c_stride}, batch, F32, 2);
}
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const void *alpha,
                            const void *a, cudaDataType a_type, int lda, const void *b, cudaDataType b_type, int ldb, const void *beta, void *c,
                            cudaDataType c_type, int ldc, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    const Format type = format(a_type, b_type, c_type, compute, algorithm);
    return multiply(handle, m, n, k, alpha, {a, op_a, lda}, {b, op_b, ldb}, beta, {c, CUBLAS_OP_N, ldc}, 1, type, 1);
}
cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType a_type, int lda, long long a_stride, const void *b,
                                          cudaDataType b_type, int ldb, long long b_stride, const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batch, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    const Format type = format(a_type, b_type, c_type, compute, algorithm);
    return multiply(handle, m, n, k, alpha, {a, op_a, lda, a_stride}, {b, op_b, ldb, b_stride}, beta, {c, CUBLAS_OP_N, ldc, c_stride}, batch, type, 1);
}
