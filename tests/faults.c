/* Faults for tests, injected through MPI's profiling interface. FAULT names one; LD_PRELOAD loads this library.
 *
 * The harness's own messages are characters, integers, or maxima of doubles, and are left alone. */
#include <mpi.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum fault { NONE, FLIP, SLOW_COPY, LATE_RECEIVER, TAKE_TURNS, FAR_PAIR, GPU_AWARE, STALL, PACED, TIRING, FLIP_FILE, LOSE_ONE, SIGNAL };
static enum fault fault;
static int rank, size;
static double slowdown;
static MPI_Comm copy = MPI_COMM_NULL;

/* Whether a variable names this rank's host. */
static int is_here(const char *variable) {
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    return getenv("OMPI_COMM_WORLD_RANK") && getenv(variable) && !strcmp(getenv(variable), host);
}

/* On the host NEVER_STARTS, a rank that is to write a record sticks before its main. */
__attribute__((constructor)) static void before_main(int argc, char **argv) {
    while (is_here("NEVER_STARTS") && !strncmp(argv[argc - 1], "--json", 6)) pause();
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    while (is_here("STICKS_IN_INIT")) pause();
    static const char *names[] = {"", "flip", "slow-copy", "late-receiver", "take-turns", "far-pair", "gpu-aware", "stall", "paced", "tiring", "flip-file", "lose-one", "signal"};
    int status = PMPI_Init_thread(argc, argv, required, provided);
    for (enum fault each = FLIP; each <= SIGNAL; each++)
        if (getenv("FAULT") && !strcmp(getenv("FAULT"), names[each])) fault = each;
    if (fault == NONE) abort();
    if (fault == SLOW_COPY) slowdown = atof(getenv("SLOWDOWN"));
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    /* signal: DELAY seconds and a half from now, rank VICTIM gets the signal whose number is SIGNAL. */
    if (fault == SIGNAL && rank == atoi(getenv("VICTIM"))) {
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = atoi(getenv("SIGNAL"))};
        timer_t timer;
        if (timer_create(CLOCK_MONOTONIC, &event, &timer)) abort();
        int delay = getenv("DELAY") ? atoi(getenv("DELAY")) : 0;
        timer_settime(timer, 0, &(struct itimerspec){.it_value = {delay, 500000000}}, NULL);
    }
    return status;
}

static int is_payload(MPI_Datatype type) { return type == MPI_UINT8_T || type == MPI_DOUBLE; }

/* gpu-aware: MPI says that it takes a GPU's memory, and takes the stand-in's. A payload of bytes must be there. */
int MPIX_Query_cuda_support(void) { return fault == GPU_AWARE; }
int MPIX_Query_rocm_support(void) { return fault == GPU_AWARE; }

static void *reach(const void *buffer) { return (void *)((uintptr_t)buffer & ~(1ull << 62)); }

static void *reach_payload(const void *buffer, MPI_Datatype type) {
    if (fault == GPU_AWARE && type == MPI_UINT8_T && reach(buffer) == buffer) abort();
    return reach(buffer);
}

/* stall: rank VICTIM freezes when it first sends to a second peer.
 * paced: an empty message takes 2 ms, and any other 20 ms, or 40 ms from rank VICTIM. */
int MPI_Send(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    static int first_peer = -1;
    if (fault == PACED && type == MPI_UINT8_T) usleep(count == 0 ? 2000 : rank == atoi(getenv("VICTIM")) ? 40000 : 20000);
    if (fault == STALL && type == MPI_UINT8_T && rank == atoi(getenv("VICTIM"))) {
        if (first_peer < 0) first_peer = to;
        if (to != first_peer) raise(SIGSTOP);
    }
    return PMPI_Send(reach_payload(buffer, type), count, type, to, tag, comm);
}

static void spin(double seconds) {
    for (double end = PMPI_Wtime() + seconds; PMPI_Wtime() < end;) {}
}

/* flip: one bit of the last byte that a rank receives. */
static void received(void *buffer, int count, MPI_Datatype type, int victim) {
    if (fault == FLIP && rank == victim && count > 0 && is_payload(type))
        ((char *)buffer)[(size_t)count * (type == MPI_DOUBLE ? 8 : 1) - 1] ^= 1;
}

static int ranks_of(MPI_Comm comm) {
    int ranks;
    PMPI_Comm_size(comm, &ranks);
    return ranks;
}

/* far-pair: ranks 1 and 3 are 20 ms apart, and all others but 0 and 2 are 10 ms apart. */
int MPI_Recv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    int result = PMPI_Recv(reach_payload(buffer, type), count, type, source, tag, comm, status), pair = 1 << rank | 1 << (source & 15);
    if (type != MPI_UINT8_T) return result;
    if (fault == FAR_PAIR && pair != 5) usleep(pair == 10 ? 20000 : 10000);
    received(buffer, count, type, size - 1);
    return result;
}

int MPI_Sendrecv(const void *sent, int sent_count, MPI_Datatype sent_type, int to, int sent_tag, void *buffer, int count,
                 MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    int result = PMPI_Sendrecv(sent, sent_count, sent_type, to, sent_tag, buffer, count, type, source, tag, comm, status);
    if (type == MPI_UINT64_T) received(buffer, count, MPI_DOUBLE, size - 1);
    return result;
}

static struct { void *buffer; int count; } posted;

int MPI_Irecv(void *buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request *request) {
    posted.buffer = buffer, posted.count = count;
    return PMPI_Irecv(reach_payload(buffer, type), count, type, source, tag, comm, request);
}

/* take-turns: a message takes 10 ms, and rank 1 starts sending only when rank 0 has sent its first 10.
 * tiring: each message takes 2 ms longer than the one before. */
int MPI_Isend(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request) {
    static int sent;
    if (fault == TAKE_TURNS) usleep(rank == 1 && sent++ == 0 ? 110000 : 10000);
    if (fault == TIRING) usleep(2000 * ++sent);
    return PMPI_Isend(reach_payload(buffer, type), count, type, to, tag, comm, request);
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses) {
    int result = PMPI_Waitall(count, requests, statuses);
    received(posted.buffer, posted.count, MPI_UINT8_T, size - 1);
    posted.count = 0;
    return result;
}

/* slow-copy: barriers on the first copy of the world take SLOWDOWN times as long, by running some of them again. */
int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *duplicate) {
    int result = PMPI_Comm_dup(comm, duplicate);
    if (copy == MPI_COMM_NULL) copy = *duplicate;
    return result;
}

int MPI_Barrier(MPI_Comm comm) {
    static double owed;
    if (fault == SLOW_COPY && comm == copy)
        for (owed += slowdown - 1; owed >= 1; owed--) PMPI_Barrier(comm);
    return PMPI_Barrier(comm);
}

/* late-receiver: the last rank gets each broadcast 1 ms late. */
int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    int result = PMPI_Bcast(reach_payload(buffer, type), count, type, root, comm);
    if (fault == LATE_RECEIVER && rank == size - 1 && is_payload(type)) spin(1e-3);
    if (is_payload(type) && ranks_of(comm) > 1) received(buffer, count, type, size - 1);
    return result;
}

int MPI_Allreduce(const void *send, void *buffer, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    int result = PMPI_Allreduce(reach(send), reach(buffer), count, type, op, comm);
    if (op == MPI_SUM) received(buffer, count, type, size - 1);
    return result;
}

int MPI_Reduce(const void *send, void *buffer, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm) {
    int result = PMPI_Reduce(reach(send), reach(buffer), count, type, op, root, comm);
    received(buffer, count, type, 0);
    return result;
}

int MPI_Reduce_scatter_block(const void *send, void *buffer, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    int result = PMPI_Reduce_scatter_block(reach(send), reach(buffer), count, type, op, comm);
    received(buffer, count, type, size - 1);
    return result;
}

int MPI_Alltoall(const void *send, int sent, MPI_Datatype from, void *buffer, int count, MPI_Datatype type, MPI_Comm comm) {
    int result = PMPI_Alltoall(reach(send), sent, from, reach(buffer), count, type, comm);
    received(buffer, count * ranks_of(comm), type, size - 1);
    return result;
}

int MPI_Allgather(const void *send, int sent, MPI_Datatype from, void *buffer, int count, MPI_Datatype type, MPI_Comm comm) {
    int result = PMPI_Allgather(reach(send), sent, from, reach(buffer), count, type, comm);
    received(buffer, count * ranks_of(comm), type, size - 1);
    return result;
}

int MPI_Gather(const void *send, int sent, MPI_Datatype from, void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    int result = PMPI_Gather(reach(send), sent, from, reach(buffer), count, type, root, comm);
    received(buffer, count * ranks_of(comm), type, 0);
    return result;
}

int MPI_Scatter(const void *send, int sent, MPI_Datatype from, void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    int result = PMPI_Scatter(reach(send), sent, from, reach(buffer), count, type, root, comm);
    received(buffer, count, type, size - 1);
    return result;
}

/* What the request of a non-blocking collective receives, and the rank that flip spoils it on. */
static struct { void *buffer; int count; MPI_Datatype type; int victim; } pending;
#define PENDING(elements, rank) (pending = (typeof(pending)){buffer, elements, type, rank})

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    int result = PMPI_Wait(request, status);
    received(pending.buffer, pending.count, pending.type, pending.victim);
    pending.count = 0;
    return result;
}

int MPI_Ibcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm, MPI_Request *request) {
    PENDING(count, size - 1);
    return PMPI_Ibcast(reach_payload(buffer, type), count, type, root, comm, request);
}

int MPI_Iallreduce(const void *send, void *buffer, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm, MPI_Request *request) {
    PENDING(count, size - 1);
    return PMPI_Iallreduce(reach(send), reach(buffer), count, type, op, comm, request);
}

int MPI_Ialltoall(const void *send, int sent, MPI_Datatype from, void *buffer, int count, MPI_Datatype type, MPI_Comm comm, MPI_Request *request) {
    PENDING(count * ranks_of(comm), size - 1);
    return PMPI_Ialltoall(reach_payload(send, from), sent, from, reach_payload(buffer, type), count, type, comm, request);
}

int MPI_Win_create(void *base, MPI_Aint bytes, int unit, MPI_Info info, MPI_Comm comm, MPI_Win *window) {
    return PMPI_Win_create(reach_payload(base, MPI_UINT8_T), bytes, unit, info, comm, window);
}

/* flip: a put and a get leave out their last element. */
int MPI_Put(const void *from, int sent, MPI_Datatype type, int to, MPI_Aint offset, int count, MPI_Datatype there, MPI_Win window) {
    int lost = fault == FLIP;
    return PMPI_Put(reach_payload(from, type), sent - lost, type, to, offset, count - lost, there, window);
}

int MPI_Get(void *buffer, int count, MPI_Datatype type, int from, MPI_Aint offset, int sent, MPI_Datatype there, MPI_Win window) {
    int lost = fault == FLIP;
    return PMPI_Get(reach_payload(buffer, type), count - lost, type, from, offset, sent - lost, there, window);
}

/* lose-one: the third get-accumulate does nothing. */
int MPI_Get_accumulate(const void *from, int sent, MPI_Datatype type, void *buffer, int count, MPI_Datatype here, int to, MPI_Aint offset,
                       int held, MPI_Datatype there, MPI_Op op, MPI_Win window) {
    static int calls;
    if (fault == LOSE_ONE && ++calls == 3) return MPI_SUCCESS;
    return PMPI_Get_accumulate(reach(from), sent, type, reach(buffer), count, here, to, offset, held, there, op, window);
}

/* flip-file: rank 1 stores one wrong byte, at offset 1234 of its second write of BYTES bytes. */
ssize_t pwrite64(int file, const void *data, size_t bytes, off_t offset) {
    static int writes;
    if (fault == FLIP_FILE && rank == 1 && bytes == (size_t)atol(getenv("BYTES")) && ++writes == 2) ((char *)data)[1234] ^= 4;
    return syscall(SYS_pwrite64, file, data, bytes, offset);
}
