/* The least that a benchmark can do: MPI calls in a loop, on two ranks. Prints "NAME VALUE" lines for compare.py. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 64, BYTES = 65536 };
static int rank, peer;
static char *outgoing, *incoming;
static MPI_Request requests[2 * WINDOW];

static void pingpong(long count, int bytes) {
    for (long i = 0; i < count; i++) {
        if (rank == 0) MPI_Send(outgoing, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
        MPI_Recv(incoming, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(outgoing, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    }
}

static void barrier(long count, int bytes) {
    for (long i = 0; i < count; i++) MPI_Barrier(MPI_COMM_WORLD);
}

static void allreduce(long count, int bytes) {
    for (long i = 0; i < count; i++) MPI_Allreduce(outgoing, incoming, bytes / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void window(long count, int bytes) {
    for (long i = 0; i < count; i++) {
        for (int w = 0; w < WINDOW; w++) MPI_Irecv(incoming, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[w]);
        for (int w = 0; w < WINDOW; w++) MPI_Isend(outgoing, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[WINDOW + w]);
        MPI_Waitall(2 * WINDOW, requests, MPI_STATUSES_IGNORE);
    }
}

/* Microseconds for one pass. The loop doubles until it takes 50 ms, and the shorter ones are its warm-up. */
static double measure(void (*loop)(long, int), int bytes) {
    for (long count = 16;; count *= 2) {
        MPI_Barrier(MPI_COMM_WORLD);
        double seconds = -MPI_Wtime();
        loop(count, bytes);
        seconds += MPI_Wtime();
        MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        if (seconds > 0.05) return 1e6 * seconds / count;
    }
}

static void report(const char *name, double value) {
    if (rank == 0) printf("%s %.6f\n", name, value);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer = 1 - rank;
    outgoing = memset(aligned_alloc(4096, BYTES), 0x40, BYTES);
    incoming = memset(aligned_alloc(4096, BYTES), 0x40, BYTES);
    if (!strcmp(argv[1], "pingpong")) {
        report("0", measure(pingpong, 0) / 2);
        report("4096", measure(pingpong, 4096) / 2);
        report("65536", measure(pingpong, BYTES) / 2);
    } else if (!strcmp(argv[1], "collectives")) {
        report("barrier", measure(barrier, 0));
        report("allreduce", measure(allreduce, 8));
    } else {
        report("rate", 2 * WINDOW / measure(window, 0));
    }
    return MPI_Finalize();
}
