/* What a program needs around it to run as SimGrid's ranks. The linker sends each call of a
   function F here, to __wrap_F. */
#define _GNU_SOURCE
#include <smpi/mpi.h>
#include <errno.h>
#include <pthread.h>
#include <time.h>

int smpi_clock_gettime(clockid_t clock, struct timespec *now);
int smpi_nanosleep(const struct timespec *span, struct timespec *left);
int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __real_MPI_Init_thread(int *argc, char ***argv, int wanted, int *given);

extern MPI_Comm RSMPI_COMM_WORLD, RSMPI_COMM_SELF;

/* Timings take the simulated clock. The date in a record stays the real one. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now) {
    if (clock == CLOCK_MONOTONIC) return smpi_clock_gettime(clock, now);
    return __real_clock_gettime(clock, now);
}

int __wrap_nanosleep(const struct timespec *span, struct timespec *left) {
    return smpi_nanosleep(span, left);
}

int __wrap_clock_nanosleep(clockid_t clock, int flags, const struct timespec *span,
                           struct timespec *left) {
    return smpi_nanosleep(span, left);
}

int __wrap_MPI_Init_thread(int *argc, char ***argv, int wanted, int *given) {
    int status = __real_MPI_Init_thread(argc, argv, wanted, given);
    RSMPI_COMM_WORLD = MPI_COMM_WORLD;
    RSMPI_COMM_SELF = MPI_COMM_SELF;
    return status;
}

/* The bindings call this at the end, and SimGrid lacks it. */
int __wrap_MPI_Comm_get_parent(MPI_Comm *parent) {
    *parent = MPI_COMM_NULL;
    return MPI_SUCCESS;
}

// Each rank's copy of Rust's library takes a key for thread-local data, and a process has only 1,024. A rank is one
// thread, so its copy of this table serves.
enum { MOST_KEYS = 16 };
static const void *key_values[MOST_KEYS];
static pthread_key_t last_key;

int __wrap_pthread_key_create(pthread_key_t *key, void (*destructor)(void *)) {
    if (last_key + 1 == MOST_KEYS) return EAGAIN;
    *key = ++last_key;
    return 0;
}

int __wrap_pthread_setspecific(pthread_key_t key, const void *value) {
    key_values[key] = value;
    return 0;
}

void *__wrap_pthread_getspecific(pthread_key_t key) { return (void *)key_values[key]; }

int __wrap_pthread_key_delete(pthread_key_t key) { return 0; }
