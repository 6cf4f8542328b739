/* STREAM's triad as plainly as C allows. Prints the best MB/s of 20 passes over arrays of argv[1] bytes. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    long count = atol(argv[1]) / sizeof(double);
    double *a = malloc(count * sizeof *a), *b = malloc(count * sizeof *b), *c = malloc(count * sizeof *c), best = 1e9;
#pragma omp parallel for
    for (long i = 0; i < count; i++) a[i] = 1, b[i] = 2, c[i] = 0.5;
    for (int pass = 0; pass < 20; pass++) {
        double seconds = -omp_get_wtime();
#pragma omp parallel for
        for (long i = 0; i < count; i++) a[i] = b[i] + 3 * c[i];
        seconds += omp_get_wtime();
        if (seconds < best) best = seconds;
    }
    printf("%f\n", 3e-6 * count * sizeof *a / best);
    return a[count / 2] != 3.5;
}
