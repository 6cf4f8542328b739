/* OpenBLAS with a fault, for SHAKEDOWN_BLAS. FAULT is one of:
     flip       the fifth product with over 500 entries has a bit of one of them flipped
     core:CPU   every product on that CPU has one entry wrong
     slow:FILE  each product takes 0.2 s, or 0.25 s while the file exists */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

typedef void *P;
typedef void Gemm(P, P, P, P, P, P, P, P, P, P, P, P, P);
static Gemm *real_dgemm, *real_sgemm;
static void (*real_dtrsm)(P, P, P, P, P, P, P, P, P, P, P);
static const char *fault;

__attribute__((constructor)) static void start(void) {
    void *library = dlopen("libopenblas.so.0", RTLD_NOW);
    if (!library) abort();
    ((void (*)(int))dlsym(library, "openblas_set_num_threads"))(1);
    real_dgemm = dlsym(library, "dgemm_");
    real_sgemm = dlsym(library, "sgemm_");
    real_dtrsm = dlsym(library, "dtrsm_");
    fault = getenv("FAULT") ? getenv("FAULT") : "";
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

void dgemm_(P ta, P tb, int *m, int *n, int *k, P alpha, P a, P lda, P b, P ldb, P beta, double *c, P ldc) {
    static int large;
    double began = now();
    real_dgemm(ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    if (!strcmp(fault, "flip") && *m * *n > 500 && ++large == 5) {
        uint64_t bits;
        memcpy(&bits, c, sizeof bits);
        bits ^= 1ull << 40;
        memcpy(c, &bits, sizeof bits);
    }
    if (!strncmp(fault, "core:", 5) && sched_getcpu() == atoi(fault + 5)) c[*m / 2] += 1;
    if (!strncmp(fault, "slow:", 5)) {
        double until = began + (access(fault + 5, F_OK) ? 0.2 : 0.25);
        while (now() < until) usleep(100);
    }
}

void sgemm_(P ta, P tb, P m, P n, P k, P alpha, P a, P lda, P b, P ldb, P beta, P c, P ldc) {
    real_sgemm(ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

void dtrsm_(P side, P part, P ta, P unit, P m, P n, P alpha, P a, P lda, P b, P ldb) {
    real_dtrsm(side, part, ta, unit, m, n, alpha, a, lda, b, ldb);
}
