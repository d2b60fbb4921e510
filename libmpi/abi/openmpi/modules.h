/* The names in Open MPI's modules, for modules.c. */

#define CONSTANT(name, value) EXPORT const MPI_Fint __mpi_f08_types_MOD_##name = value, ompi_f08_##name = value;
EACH_FORTRAN_HANDLE(CONSTANT)
ALIAS(__mpi_f08_types_MOD_mpi_cxx_complex, ompi_f08_mpi_cxx_float_complex);
ALIAS(ompi_f08_mpi_cxx_complex, ompi_f08_mpi_cxx_float_complex);
#define WITHOUT_T(bits) ALIAS(ompi_f08_mpi_int##bits, ompi_f08_mpi_int##bits##_t); ALIAS(ompi_f08_mpi_uint##bits, ompi_f08_mpi_uint##bits##_t);
WITHOUT_T(8) WITHOUT_T(16) WITHOUT_T(32) WITHOUT_T(64)

/* Version 5 moved them to another module. */
#define OPERATORS(kind)                                      \
    ALIAS(__mpi_f08_types_MOD_ompi_##kind##_op_eq, equal);   \
    ALIAS(__mpi_f08_types_MOD_ompi_##kind##_op_ne, unequal); \
    ALIAS(__mpi_types_MOD_ompi_##kind##_op_eq, equal);       \
    ALIAS(__mpi_types_MOD_ompi_##kind##_op_ne, unequal);
EACH_KIND(OPERATORS)

#define IN_TYPES(kind) POLYMORPHIC(mpi_types, kind, 1)
EACH_KIND(IN_TYPES)
POLYMORPHIC(mpi_types, status, MPI_F_STATUS_SIZE)
TYPE_SYMBOLS(mpi_f08_types, __iso_c_binding_C_ptr, 2)
TYPE_SYMBOLS(mpi_f08_types, __iso_c_binding_C_funptr, 2)
