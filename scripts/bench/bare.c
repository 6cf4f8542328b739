/* The least that a benchmark can do: MPI calls in a loop, on two ranks.
 * `bare LOOP SIZE...` prints each size and the microseconds of one pass of the loop, for compare.py. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 64, PAGE = 4096 };
static int rank, peer;
static char *outgoing, *incoming[WINDOW];
static MPI_Request requests[2 * WINDOW];
static MPI_Win exposed;

static void pingpong(long count, int bytes) {
    for (long i = 0; i < count; i++) {
        if (rank == 0) MPI_Send(outgoing, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
        MPI_Recv(incoming[0], bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(outgoing, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    }
}

static void window(long count, int bytes, int receives, int sends) {
    for (long i = 0; i < count; i++) {
        for (int w = 0; w < receives; w++) MPI_Irecv(incoming[w], bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[w]);
        for (int w = 0; w < sends; w++) MPI_Isend(outgoing, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[receives + w]);
        MPI_Waitall(receives + sends, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void one_way(long count, int bytes) { window(count, bytes, rank == 1 ? WINDOW : 0, rank == 0 ? WINDOW : 0); }

static void both_ways(long count, int bytes) { window(count, bytes, WINDOW, WINDOW); }

static void put(long count, int bytes) {
    for (long i = 0; rank == 0 && i < count; i++) {
        MPI_Put(outgoing, bytes, MPI_BYTE, peer, 0, bytes, MPI_BYTE, exposed);
        MPI_Win_flush(peer, exposed);
    }
}

static void get(long count, int bytes) {
    for (long i = 0; rank == 0 && i < count; i++) {
        MPI_Get(incoming[0], bytes, MPI_BYTE, peer, 0, bytes, MPI_BYTE, exposed);
        MPI_Win_flush(peer, exposed);
    }
}

static void ibarrier(long count, int bytes) {
    for (long i = 0; i < count; i++) {
        MPI_Ibarrier(MPI_COMM_WORLD, requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
}

static void allreduce(long count, int bytes) {
    for (long i = 0; i < count; i++) MPI_Allreduce(outgoing, incoming[0], bytes / 8, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void alltoall(long count, int bytes) {
    for (long i = 0; i < count; i++) MPI_Alltoall(outgoing, bytes, MPI_BYTE, incoming[0], bytes, MPI_BYTE, MPI_COMM_WORLD);
}

static const struct {
    const char *name;
    void (*run)(long count, int bytes);
} LOOPS[] = {{"pingpong", pingpong}, {"one-way", one_way},   {"both-ways", both_ways}, {"put", put},          {"get", get},
             {"ibarrier", ibarrier}, {"allreduce", allreduce}, {"alltoall", alltoall}};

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

/* Written pages that hold a block for each of the two ranks. They last to the end. */
static char *buffer(int bytes) {
    size_t size = (2 * bytes / PAGE + 1) * PAGE;
    return memset(aligned_alloc(PAGE, size), 0x40, size);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer = 1 - rank;
    void (*loop)(long, int) = NULL;
    for (size_t at = 0; at < sizeof LOOPS / sizeof *LOOPS; at++)
        if (!strcmp(argv[1], LOOPS[at].name)) loop = LOOPS[at].run;
    for (int at = 2; at < argc; at++) {
        int bytes = atoi(argv[at]);
        outgoing = buffer(bytes);
        for (int w = 0; w < WINDOW; w++) incoming[w] = buffer(bytes);
        char *memory;
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &exposed);
        MPI_Win_lock_all(0, exposed);
        double microseconds = measure(loop, bytes);
        MPI_Win_unlock_all(exposed);
        MPI_Win_free(&exposed);
        if (rank == 0) printf("%d %.6f\n", bytes, microseconds);
    }
    return MPI_Finalize();
}
