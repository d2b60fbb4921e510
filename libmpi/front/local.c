/* The calls that the front answers without the core, and the state that they need. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "front.h"

static atomic_bool started, initialized, finalized;
static pthread_t main_thread; /* the caller of MPI_Init, or until then the first to open a session */

/* Under mpirun the output is a pipe, where a rank that crashes or is killed would lose its last lines.
 * A stream that is in use, as when the library is opened late, needs a new buffer to obey. */
__attribute__((constructor)) static void buffer_lines(void) {
    static char buffer[1 << 16]; /* so that a block of many lines is still one write */
    bool unbuffered = __fbufsize(stdout) == 1;
    if (getenv("COVEY_PMI") && !unbuffered && !__flbf(stdout)) setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
}

static void start(void) {
    if (atomic_exchange(&started, true)) return;
    main_thread = pthread_self();
}

int covey_Session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session *session) {
    covey_word frame[] = {COVEY_POINTER(info), COVEY_POINTER(errhandler), COVEY_POINTER(session)};
    start();
    return covey_call(COVEY_Session_init, frame);
}

int covey_Init_thread(int *argc, char ***argv, int required, int *provided) {
    covey_word frame[] = {COVEY_POINTER(argc), COVEY_POINTER(argv), required, COVEY_POINTER(provided)};
    /* The standard lets argc be null. */
    int no_arguments = 0;
    if (!argc) frame[0] = COVEY_POINTER(&no_arguments);
    start();
    int code = covey_call(COVEY_Init_thread, frame);
    if (code == MPI_SUCCESS) {
        main_thread = pthread_self();
        initialized = true;
    }
    return code;
}

int covey_Init(int *argc, char ***argv) {
    int provided;
    return covey_Init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

int covey_Finalize(void) {
    covey_word frame[2] = {0};
    int code = covey_call(COVEY_Finalize, frame);
    if (code == MPI_SUCCESS) finalized = true;
    return code;
}

/* Has the core report a bad pointer among the arguments of a call. */
static int refuse(enum covey_function function, const void *first, const void *second) {
    covey_word frame[] = {COVEY_POINTER(first), COVEY_POINTER(second)};
    return covey_call(function, frame);
}

static int answer(enum covey_function function, int *result, int value) {
    if (covey_bad_pointer(result)) return refuse(function, result, NULL);
    *result = value;
    return MPI_SUCCESS;
}

static int answer_both(enum covey_function function, int *first, int first_value, int *second, int second_value) {
    if (covey_bad_pointer(first) || covey_bad_pointer(second)) return refuse(function, first, second);
    *first = first_value;
    *second = second_value;
    return MPI_SUCCESS;
}

int covey_Initialized(int *flag) { return answer(COVEY_Initialized, flag, initialized); }

int covey_Finalized(int *flag) { return answer(COVEY_Finalized, flag, finalized); }

int covey_Is_thread_main(int *flag) {
    return answer(COVEY_Is_thread_main, flag, started && pthread_equal(main_thread, pthread_self()));
}

int covey_Get_version(int *version, int *subversion) {
    return answer_both(COVEY_Get_version, version, MPI_VERSION, subversion, MPI_SUBVERSION);
}

int covey_Abi_get_version(int *major, int *minor) {
    return answer_both(COVEY_Abi_get_version, major, MPI_ABI_VERSION, minor, MPI_ABI_SUBVERSION);
}

int covey_Get_library_version(char *version, int *resultlen) {
    if (covey_bad_pointer(version) || covey_bad_pointer(resultlen)) return refuse(COVEY_Get_library_version, version, resultlen);
    *resultlen = sprintf(version, "Covey %s, MPI %d.%d, standard ABI %d.%d", COVEY_VERSION, MPI_VERSION, MPI_SUBVERSION,
                         MPI_ABI_VERSION, MPI_ABI_SUBVERSION);
    return MPI_SUCCESS;
}

static double seconds(int (*read)(clockid_t, struct timespec *)) {
    struct timespec t;
    read(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec * 1e-9;
}

double covey_Wtime(void) { return seconds(clock_gettime); }

double covey_Wtick(void) { return seconds(clock_getres); }

/* It exists for profiling tools to intercept. */
int covey_Pcontrol(const int level, ...) {
    (void)level;
    return MPI_SUCCESS;
}

int covey_Get_address(const void *location, MPI_Aint *address) {
    if (covey_bad_pointer(address)) return refuse(COVEY_Get_address, location, address);
    *address = (MPI_Aint)location;
    return MPI_SUCCESS;
}

int covey_Address(const void *location, MPI_Aint *address) { return covey_Get_address(location, address); }

MPI_Aint covey_Aint_add(MPI_Aint base, MPI_Aint disp) { return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp); }

MPI_Aint covey_Aint_diff(MPI_Aint addr1, MPI_Aint addr2) { return (MPI_Aint)((uintptr_t)addr1 - (uintptr_t)addr2); }

/* A status has the same layout in both languages. */
static int copy_status(enum covey_function function, void *to, const void *from) {
    if (covey_bad_pointer(to) || covey_bad_pointer(from)) return refuse(function, from, to);
    memcpy(to, from, sizeof(MPI_Status));
    return MPI_SUCCESS;
}

int covey_Status_c2f(const MPI_Status *c_status, MPI_Fint *f_status) { return copy_status(COVEY_Status_c2f, f_status, c_status); }

int covey_Status_f2c(const MPI_Fint *f_status, MPI_Status *c_status) { return copy_status(COVEY_Status_f2c, c_status, f_status); }
