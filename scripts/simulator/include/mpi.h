/* SimGrid's MPI, with the few changes that Rust's bindings need. */
#define MPI_Comm_spawn_multiple simgrid_spawn_multiple
#include <smpi/mpi.h>
#undef MPI_Comm_spawn_multiple

/* No benchmark calls this. SimGrid declares it without the standard's const. */
int MPI_Comm_spawn_multiple(int count, char **commands, char ***arguments, const int *counts,
                            const MPI_Info *infos, int root, MPI_Comm comm, MPI_Comm *intercomm,
                            int *codes);

/* The bindings take this from a macro, and SimGrid has it in an enum. */
#define MPI_SUCCESS 0

/* The bindings' C file keeps these two in constants, and SimGrid makes them at run time. So they
   become variables, which shim.c fills in. */
#ifdef COMPILING_BINDINGS
#undef MPI_COMM_SELF
#define MPI_COMM_WORLD 0
#define MPI_COMM_SELF 0
#define const
#endif
