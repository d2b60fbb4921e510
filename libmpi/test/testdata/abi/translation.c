/* What can go wrong only between two ABIs. It is compiled with another implementation's header. */
#include <stdint.h>

#include "check.h"

#ifdef OPEN_MPI
int OMPI_Affinity_str(int, char *, char *, char *);
#define AN_EXTENSION() OMPI_Affinity_str(0, NULL, NULL, NULL)
#else
#define AN_EXTENSION() MPIX_Grequest_class_allocate(0, NULL, NULL)
#endif

static void ignored_handles_may_hold_anything(void) {
    int values[8] = {0};
    for (uintptr_t junk = 0; junk < (uintptr_t)1 << 40; junk = junk * 16 + 8) {
        values[rank] = rank + 1;
        EQUAL(MPI_Allgather(MPI_IN_PLACE, 0, (MPI_Datatype)junk, values, 1, MPI_INT, MPI_COMM_WORLD), MPI_SUCCESS);
        EQUAL(values[size - 1], size);
        FAILS(MPI_Barrier((MPI_Comm)junk), MPI_ERR_COMM);
    }
}

static void the_standards_constants_mean_nothing_here(void) {
    MPI_Datatype type;
    int flag, value = 0;
    void *attribute;
    FAILS(MPI_Iprobe(0, -2, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE), MPI_ERR_TAG);
    FAILS(MPI_Send(&value, 1, MPI_INT, -3, 0, MPI_COMM_SELF), MPI_ERR_RANK);
    FAILS(MPI_Comm_get_attr(MPI_COMM_WORLD, 501, &attribute, &flag), MPI_ERR_KEYVAL);
    FAILS(MPI_Type_create_subarray(1, (int[]){2}, (int[]){1}, (int[]){0}, 12, MPI_INT, &type), MPI_ERR_ARG);
}

/* 19 is the standard's MPI_DISTRIBUTE_DFLT_DARG. */
static void a_darray_keeps_its_arguments(void) {
    const int want[] = {4, 0, 2, 40, 6, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK, 19, MPI_DISTRIBUTE_DFLT_DARG, 2, 2, MPI_ORDER_FORTRAN};
    int got[12], bytes;
    MPI_Datatype type, parts[2] = {MPI_CHAR, MPI_CHAR};
    MPI_Type_create_darray(4, 0, 2, want + 3, want + 5, want + 7, want + 9, MPI_ORDER_FORTRAN, MPI_BYTE, &type);
    MPI_Type_size(type, &bytes);
    EQUAL(bytes, (19 + 2) * 3);
    MPI_Type_get_contents(type, 12, 0, 2, got, NULL, parts);
    for (int i = 0; i < 12; i++) EQUAL(got[i], want[i]);
    CHECK(parts[0] == MPI_BYTE && parts[1] == MPI_CHAR);
}

static void strings_fit_the_room_that_this_abi_gives(void) {
    char name[1024], text[1024];
    int length;
    memset(name, 'x', sizeof name);
    memset(text, '#', sizeof text);
    name[200] = 0;
    MPI_Comm_set_name(MPI_COMM_SELF, name);
    MPI_Comm_get_name(MPI_COMM_SELF, text, &length);
    CHECK(length == MPI_MAX_OBJECT_NAME - 1 && !text[length] && text[length + 1] == '#');
}

static void long_arrays_of_requests_complete(void) {
    enum { N = 3000 };
    static MPI_Request requests[N];
    static MPI_Status statuses[N];
    static int values[N];
    for (int i = 0; i < N; i++) MPI_Irecv(&values[i], 1, MPI_INT, i % 2 ? MPI_PROC_NULL : 0, MPI_ANY_TAG, MPI_COMM_SELF, &requests[i]);
    for (int i = 0; i < N; i += 2) MPI_Send(&i, 1, MPI_INT, 0, i, MPI_COMM_SELF);
    EQUAL(MPI_Waitall(N, requests, statuses), MPI_SUCCESS);
    for (int i = 0; i < N; i++) {
        CHECK(requests[i] == MPI_REQUEST_NULL);
        EQUAL(statuses[i].MPI_SOURCE, i % 2 ? MPI_PROC_NULL : 0);
        EQUAL(statuses[i].MPI_TAG, i % 2 ? MPI_ANY_TAG : i);
    }
}

static void a_status_holds_a_long_count_and_a_flag(void) {
    MPI_Status status = {.MPI_ERROR = 12345};
    MPI_Count count;
    int flag;
    MPI_Status_set_cancelled(&status, 1);
    MPI_Status_set_elements_x(&status, MPI_BYTE, 0x5ffffffff);
    MPI_Get_elements_x(&status, MPI_BYTE, &count);
    MPI_Test_cancelled(&status, &flag);
    CHECK(count == 0x5ffffffff && flag && status.MPI_ERROR == 12345);
}

static int heard;
static void hear(MPI_Comm *comm, int *code, ...) { heard = *comm == MPI_COMM_WORLD ? *code : -1; }

static void error_codes_survive_the_round_trip(void) {
    MPI_Errhandler handler;
    int added, flag, *last;
    MPI_Add_error_class(&added);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &flag);
    CHECK(added > MPI_ERR_LASTCODE && *last == added && class_of(added) == added);
    MPI_Comm_create_errhandler(hear, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    for (int code = 1; code < 200; code++) {
        MPI_Comm_call_errhandler(MPI_COMM_WORLD, code);
        EQUAL(heard, code);
        if (code <= 90) EQUAL(class_of(code), code);
    }
    if (rank) return;
    EQUAL(AN_EXTENSION(), MPI_ERR_UNSUPPORTED_OPERATION);
    EQUAL(heard, MPI_ERR_UNSUPPORTED_OPERATION);
}

/* No handler is called, so any address serves. */
static void callbacks_may_be_many(void) {
    for (uintptr_t i = 0; i < 2000; i++) {
        MPI_Errhandler handler;
        EQUAL(MPI_Comm_create_errhandler((MPI_Comm_errhandler_function *)((uintptr_t)hear + i), &handler), MPI_SUCCESS);
        MPI_Errhandler_free(&handler);
    }
}

static void predefined_attributes_have_this_abis_values(void) {
    int *value, flag;
    void *base;
    MPI_Win win;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_HOST, &value, &flag);
    EQUAL(*value, MPI_PROC_NULL);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_IO, &value, &flag);
    EQUAL(*value, MPI_ANY_SOURCE);
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &win);
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &value, &flag);
    EQUAL(*value, MPI_WIN_FLAVOR_ALLOCATE);
    MPI_Win_get_attr(win, MPI_WIN_MODEL, &value, &flag);
    EQUAL(*value, MPI_WIN_UNIFIED);
    MPI_Win_free(&win);
}

static void every_rank_gets_the_codes_of_a_failed_spawn(void) {
    MPI_Comm child;
    int codes[3] = {0, 0, 53}, class;
    MPI_Comm_spawn("/no/such/program", MPI_ARGV_NULL, rank == 0 ? 2 : 3, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &child, codes);
    MPI_Error_class(codes[1], &class);
    EQUAL(class, MPI_ERR_SPAWN);
    EQUAL(codes[2], 53); /* the standard's MPI_ERR_SPAWN, but beyond the codes */
}

int main(void) {
    start();
    return_errors();
    ignored_handles_may_hold_anything();
    the_standards_constants_mean_nothing_here();
    a_darray_keeps_its_arguments();
    strings_fit_the_room_that_this_abi_gives();
    long_arrays_of_requests_complete();
    a_status_holds_a_long_count_and_a_flag();
    predefined_attributes_have_this_abis_values();
    callbacks_may_be_many();
    error_codes_survive_the_round_trip();
    every_rank_gets_the_codes_of_a_failed_spawn();
    return finish();
}
