/* Bare calls of OpenBLAS's DGEMM on each rank: `gemm SIDE SECONDS` prints the Gflop/s of them all. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

void openblas_set_num_threads(int threads);
void dgemm_(const char *, const char *, int *, int *, int *, double *, double *, int *, double *, int *, double *, double *, int *);

static double *matrix(size_t side) {
    double *entries = mmap(NULL, 8 * side * side, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(entries, 8 * side * side, MADV_HUGEPAGE);
    for (size_t i = 0; i < side * side; i++) entries[i] = drand48() - 0.5;
    return entries;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    openblas_set_num_threads(1);
    int n = atoi(argv[1]), calls = 0, rank;
    double *a = matrix(n), *b = matrix(n), *c = matrix(n), one = 1, total;
    dgemm_("N", "N", &n, &n, &n, &one, a, &n, b, &n, &one, c, &n);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (; MPI_Wtime() - start < atof(argv[2]); calls++) dgemm_("N", "N", &n, &n, &n, &one, a, &n, b, &n, &one, c, &n);
    double own = 2e-9 * n * n * n * calls / (MPI_Wtime() - start);
    MPI_Reduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) printf("%f\n", total);
    return MPI_Finalize();
}
