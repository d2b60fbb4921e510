/* Info objects, error codes, memory and the description of the ABI.
 * ranks: 2 */
#include "check.h"

static const char *value_of(MPI_Info info, const char *key) {
    static char value[MPI_MAX_INFO_VAL];
    int room = sizeof value, flag;
    MPI_Info_get_string(info, key, &room, value, &flag);
    return flag ? value : "(none)";
}

static MPI_Info info_before_init(void) {
    MPI_Info info, copy;
    char text[MPI_MAX_INFO_KEY];
    int n = 0, flag;
    MPI_Info_create(&info);
    MPI_Info_set(info, "b", "1");
    MPI_Info_set(info, "gone", "2");
    MPI_Info_set(info, "a", "3");
    MPI_Info_set(info, "b", "longer");
    MPI_Info_delete(info, "gone");
    MPI_Info_dup(info, &copy);
    MPI_Info_free(&info);
    MPI_Info_get_nthkey(copy, 1, text);
    EQUAL_TEXT(text, "a");
    MPI_Info_get_string(copy, "b", &n, NULL, &flag);
    EQUAL(n, 7);
    n = 4;
    MPI_Info_get_string(copy, "b", &n, text, &flag);
    EQUAL_TEXT(text, "lon");
    MPI_Info_get(copy, "b", 4, text, &flag);
    EQUAL_TEXT(text, "long");

    MPI_Info_create_env(3, (char *[]){"program", "-x", "y"}, &info);
    EQUAL_TEXT(value_of(info, "command"), "program");
    EQUAL_TEXT(value_of(info, "argv"), "-x y");
    MPI_Info_free(&info);
    return copy;
}

static void bad_info(MPI_Info info) {
    char text[2 * MPI_MAX_INFO_VAL] = {0};
    memset(text, 'x', sizeof text - 1);
    FAILS(MPI_Info_set(info, text, "v"), MPI_ERR_INFO_KEY);
    FAILS(MPI_Info_set(info, "k", text), MPI_ERR_INFO_VALUE);
    FAILS(MPI_Info_delete(info, "absent"), MPI_ERR_INFO_NOKEY);
    FAILS(MPI_Info_get_nthkey(info, 2, text), MPI_ERR_ARG);
    FAILS(MPI_Info_set(MPI_INFO_NULL, "k", "v"), MPI_ERR_INFO);
    FAILS(MPI_Info_free(&(MPI_Info){MPI_INFO_ENV}), MPI_ERR_INFO);
}

static void error_codes(void) {
    char text[MPI_MAX_ERROR_STRING];
    int class, code, length, *last;
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "the kettle is empty");
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &length);
    CHECK(*last == class && class > MPI_ERR_LASTCODE && class_of(code) == class);
    MPI_Error_string(code, text, &length);
    EQUAL_TEXT(text, "the kettle is empty");
    FAILS(MPI_Add_error_string(MPI_ERR_TAG, "mine"), MPI_ERR_ARG);
    FAILS(MPI_Add_error_code(code, &length), MPI_ERR_ARG);
    FAILS(MPI_Remove_error_code(code), MPI_ERR_ARG);
    FAILS(MPI_Remove_error_class(class), MPI_ERR_ARG);
    EQUAL(MPI_Remove_error_string(code) | MPI_Remove_error_code(code) | MPI_Remove_error_class(class), MPI_SUCCESS);
    FAILS(MPI_Error_class(code, &length), MPI_ERR_ARG);
    EQUAL(*last, MPI_ERR_LASTCODE);

    MPI_Error_string(MPI_Get_version(&length, NULL), text, &length);
    CHECK(strstr(text, "MPI_Get_version: subversion is 0x0"));
}

static void memory(MPI_Info info) {
    char *block;
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "8192");
    EQUAL(MPI_Alloc_mem(100, info, &block), MPI_SUCCESS);
    EQUAL((uintptr_t)memset(block, 1, 100) % 8192, 0);
    FAILS(MPI_Free_mem(block + 1), MPI_ERR_BASE);
    EQUAL(MPI_Free_mem(block), MPI_SUCCESS);
    FAILS(MPI_Free_mem(block), MPI_ERR_BASE);
    FAILS(MPI_Alloc_mem(INTPTR_MAX, MPI_INFO_NULL, &block), MPI_ERR_NO_MEM);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "100");
    FAILS(MPI_Alloc_mem(1, info, &block), MPI_ERR_INFO_VALUE);
}

static void descriptions(void) {
    MPI_Info info;
    int yes = -1, no = -1, known;
    EQUAL_TEXT(value_of(MPI_INFO_ENV, "maxprocs"), "2");
    EQUAL_TEXT(value_of(MPI_INFO_ENV, "ompi_np"), "2");
    MPI_Abi_get_info(&info);
    EQUAL(atoi(value_of(info, "mpi_aint_size")), sizeof(MPI_Aint));
    MPI_Abi_get_fortran_info(&info);
    MPI_Type_size(MPI_DOUBLE_PRECISION, &known);
    EQUAL(atoi(value_of(info, "mpi_double_precision_size")), known);
    FAILS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    MPI_Abi_get_fortran_booleans(sizeof yes, &yes, &no, &known);
    CHECK(known && yes == 1 && no == 0);
}

int main(void) {
    MPI_Info info = info_before_init();
    start();
    return_errors();
    bad_info(info);
    error_codes();
    memory(info);
    descriptions();
    finish();
    return MPI_Info_free(&info);
}
