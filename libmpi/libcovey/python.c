//go:build cgo

/* Asks a Python interpreter in this process, if it has one, where a thread is. These functions are in Python's
 * stable ABI from 3.10, and all exist from 3.9. */
#define _GNU_SOURCE
#include "python.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define FUNCTIONS(F)                                             \
    F(int, Py_IsInitialized, (void))                             \
    F(void, Py_DecRef, (void *))                                 \
    F(void *, PyGILState_GetThisThreadState, (void))             \
    F(int, PyGILState_Ensure, (void))                            \
    F(void, PyGILState_Release, (int))                           \
    F(void, PyErr_Fetch, (void **, void **, void **))            \
    F(void, PyErr_Restore, (void *, void *, void *))             \
    F(void *, PyThreadState_GetFrame, (void *))                  \
    F(void *, PyFrame_GetCode, (void *))                         \
    F(int, PyFrame_GetLineNumber, (void *))                      \
    F(void *, PyObject_GetAttrString, (void *, const char *))    \
    F(const char *, PyUnicode_AsUTF8AndSize, (void *, void *))   \
    F(void *, PyFrame_GetBack, (void *))

#define DECLARE(result, name, parameters) static result(*name) parameters;
FUNCTIONS(DECLARE)
static bool found = true;

static void find(void) {
#define FIND(result, name, parameters) found = found && (name = dlsym(RTLD_DEFAULT, #name));
    FUNCTIONS(FIND)
}

/* The innermost frame that is not in an installed package wins, or else the innermost of all. */
static int walk(void *frame, char *file, int room) {
    int line = 0;
    while (frame) {
        void *code = PyFrame_GetCode(frame), *name = PyObject_GetAttrString(code, "co_filename");
        const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
        bool own = text && text[0] != '<' && !strstr(text, "/lib/python") && !strstr(text, "/site-packages/");
        if (text && (own || line == 0)) snprintf(file, room, "%s", text), line = PyFrame_GetLineNumber(frame);
        void *outer = own ? NULL : PyFrame_GetBack(frame);
        Py_DecRef(name), Py_DecRef(code), Py_DecRef(frame);
        frame = outer;
    }
    return line;
}

int covey_ask_python(char *file, int room) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find);
    void *thread = found && Py_IsInitialized() ? PyGILState_GetThisThreadState() : NULL, *error[3];
    if (!thread) return 0;
    int held = PyGILState_Ensure();
    PyErr_Fetch(&error[0], &error[1], &error[2]);
    int line = walk(PyThreadState_GetFrame(thread), file, room);
    PyErr_Restore(error[0], error[1], error[2]);
    PyGILState_Release(held);
    return line;
}
