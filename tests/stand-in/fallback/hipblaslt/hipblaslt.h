// The part of hipBLASLt's interface that we use, as it is from ROCm 6.0 on, for machines without its header.
// No package registry that CI reaches has the real one; where ROCM_PATH does, the tests take that instead.
#pragma once
#include <hip/hip_runtime_api.h>

// HIP before 6.0 has an enum of this name with fewer values.
#define hipDataType hipDataType6
#define HIP_R_32F hipDataType6(0)
#define HIP_R_64F hipDataType6(1)
#define HIP_R_16F hipDataType6(2)
#define HIP_R_16BF hipDataType6(14)
#define HIP_R_8F_E4M3_FNUZ hipDataType6(1000)
#define HIP_R_8I hipDataType6(3)
#define HIP_R_32I hipDataType6(10)
enum hipDataType6 : int {};

enum hipblasStatus_t { HIPBLAS_STATUS_SUCCESS = 0, HIPBLAS_STATUS_INTERNAL_ERROR = 6, HIPBLAS_STATUS_NOT_SUPPORTED = 7 };
enum hipblasOperation_t { HIPBLAS_OP_N = 111, HIPBLAS_OP_T = 112 };
enum hipblasComputeType_t { HIPBLAS_COMPUTE_32F = 2, HIPBLAS_COMPUTE_64F = 7, HIPBLAS_COMPUTE_32I = 9 };
enum hipblasLtMatrixLayoutAttribute_t { HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT = 0, HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET = 1 };
enum hipblasLtMatmulDescAttributes_t { HIPBLASLT_MATMUL_DESC_TRANSA = 0, HIPBLASLT_MATMUL_DESC_TRANSB = 1 };
enum hipblasLtMatmulPreferenceAttributes_t { HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES = 1 };

typedef void *hipblasLtHandle_t, *hipblasLtMatmulDesc_t, *hipblasLtMatrixLayout_t, *hipblasLtMatmulPreference_t;
struct hipblasLtMatmulAlgo_t { uint64_t opaque[3]; };
struct hipblasLtMatmulHeuristicResult_t { hipblasLtMatmulAlgo_t algo; uint64_t opaque[4]; };

extern "C" {
hipblasStatus_t hipblasLtCreate(hipblasLtHandle_t *), hipblasLtDestroy(hipblasLtHandle_t),
    hipblasLtMatrixLayoutCreate(hipblasLtMatrixLayout_t *, hipDataType, uint64_t, uint64_t, int64_t),
    hipblasLtMatrixLayoutSetAttribute(hipblasLtMatrixLayout_t, hipblasLtMatrixLayoutAttribute_t, const void *, size_t),
    hipblasLtMatrixLayoutDestroy(hipblasLtMatrixLayout_t),
    hipblasLtMatmulDescCreate(hipblasLtMatmulDesc_t *, hipblasComputeType_t, hipDataType),
    hipblasLtMatmulDescSetAttribute(hipblasLtMatmulDesc_t, hipblasLtMatmulDescAttributes_t, const void *, size_t),
    hipblasLtMatmulDescDestroy(hipblasLtMatmulDesc_t), hipblasLtMatmulPreferenceCreate(hipblasLtMatmulPreference_t *),
    hipblasLtMatmulPreferenceSetAttribute(hipblasLtMatmulPreference_t, hipblasLtMatmulPreferenceAttributes_t, const void *, size_t),
    hipblasLtMatmulPreferenceDestroy(hipblasLtMatmulPreference_t),
    hipblasLtMatmulAlgoGetHeuristic(hipblasLtHandle_t, hipblasLtMatmulDesc_t, void *, void *, void *, void *, hipblasLtMatmulPreference_t,
                                    int, hipblasLtMatmulHeuristicResult_t[], int *),
    hipblasLtMatmul(hipblasLtHandle_t, hipblasLtMatmulDesc_t, const void *, const void *, void *, const void *, void *, const void *,
                    const void *, void *, void *, void *, const hipblasLtMatmulAlgo_t *, void *, size_t, hipStream_t);
}
