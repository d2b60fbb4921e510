/* The types of Open MPI's ABI. Its handles are pointers, which cross here as integers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define FOREIGN_NAME "Open MPI"
#define FOREIGN_BANNER "Open MPI v" FOREIGN_RELEASE " compatible, "

/* What marks the integer of a handle that is not predefined. */
#define FOREIGN_MARK 0

typedef intptr_t foreign_Comm, foreign_Datatype, foreign_Errhandler, foreign_File, foreign_Group, foreign_Info,
    foreign_Message, foreign_Op, foreign_Request, foreign_Session, foreign_Win;

/* One that comes from Fortran has only the alignment of an int. */
typedef struct __attribute__((packed, aligned(4))) {
    int MPI_SOURCE, MPI_TAG, MPI_ERROR, cancelled;
    size_t bytes;
} foreign_Status;
