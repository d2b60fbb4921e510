/* The types of MPICH's ABI. Only a file is a pointer. */
#pragma once

#include <stdint.h>

#define FOREIGN_NAME "MPICH"
#define FOREIGN_BANNER "MPICH Version:\t" FOREIGN_RELEASE "\n"

/* What marks the integer of a handle that is not predefined. */
#define FOREIGN_MARK 0x80000000

typedef int foreign_Comm, foreign_Datatype, foreign_Errhandler, foreign_Group, foreign_Info, foreign_Message,
    foreign_Op, foreign_Request, foreign_Session, foreign_Win;
typedef intptr_t foreign_File;

typedef struct {
    uint32_t low, high_and_cancelled; /* the length, with the flag below its high part */
    int MPI_SOURCE, MPI_TAG, MPI_ERROR;
} foreign_Status;
