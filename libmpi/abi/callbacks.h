/* The adapter for each type of callback. */
#pragma once

#include "foreign.h"

/* Defines an adapter that converts one argument, which is passed by value. */
#define BY_VALUE(name, index, domain)                          \
    static int adapt_##name(uintptr_t function, intptr_t *a) { \
        a[index] = out_##domain(a[index]);                     \
        return in_error(covey_call_back(function, a));         \
    }

BY_VALUE(Comm_copy_attr_function, 0, Comm)
BY_VALUE(Type_copy_attr_function, 0, Datatype)
BY_VALUE(Win_copy_attr_function, 0, Win)
BY_VALUE(Datarep_conversion_function, 1, Datatype)
#define adapt_Comm_delete_attr_function adapt_Comm_copy_attr_function
#define adapt_Copy_function adapt_Comm_copy_attr_function
#define adapt_Delete_function adapt_Comm_copy_attr_function
#define adapt_Type_delete_attr_function adapt_Type_copy_attr_function
#define adapt_Datarep_extent_function adapt_Type_copy_attr_function
#define adapt_Win_delete_attr_function adapt_Win_copy_attr_function

#define EVENT(name, index)                                     \
    static int adapt_##name(uintptr_t function, intptr_t *a) { \
        a[index] = out_safety((int)a[index]);                  \
        return covey_call_back(function, a);                   \
    }

EVENT(T_event_cb_function, 2)
EVENT(T_event_free_cb_function, 1)
EVENT(T_event_dropped_cb_function, 3)

#define HANDLER(kind)                                                               \
    static int adapt_##kind##_errhandler_function(uintptr_t function, intptr_t *a) { \
        foreign_##kind object = out_##kind(*(intptr_t *)a[0]);                      \
        int *standard = (int *)a[1], code = out_error(*standard);                   \
        covey_call_back(function, (intptr_t[6]){(intptr_t)&object, (intptr_t)&code, (intptr_t)""}); \
        return *standard = in_error(code);                                          \
    }

HANDLER(Comm)
HANDLER(File)
HANDLER(Session)
HANDLER(Win)

static int adapt_User_function(uintptr_t function, intptr_t *a) {
    foreign_Datatype datatype = out_Datatype(*(intptr_t *)a[3]);
    a[3] = (intptr_t)&datatype;
    return covey_call_back(function, a);
}

static int adapt_Grequest_free_function(uintptr_t function, intptr_t *a) { return in_error(covey_call_back(function, a)); }
#define adapt_Grequest_cancel_function adapt_Grequest_free_function

static int adapt_Grequest_query_function(uintptr_t function, intptr_t *a) {
    foreign_Status status = {0};
    out_status(&status, (MPI_Status *)a[1]);
    int code = covey_call_back(function, (intptr_t[6]){a[0], (intptr_t)&status});
    *(MPI_Status *)a[1] = in_status(&status);
    return in_error(code);
}
