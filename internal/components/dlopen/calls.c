//go:build dlopen && cgo && linux

#include "calls.h"

#include <dlfcn.h>
#include <signal.h>
#include <string.h>

static sigset_t block_signals(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

/* With RTLD_NOW, a missing symbol shows here and not in the middle of a job. */
void *covey_load(const char *path, char **problem) {
    sigset_t before = block_signals();
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) *problem = strdup(dlerror());
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return library;
}

const char *covey_open(covey_frame *f, const covey_env *env, covey_properties *properties) {
    sigset_t before = block_signals();
    const char *reason = (f->btl ? f->btl->open : f->mtl->open)(env, properties);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    f->module = properties->module;
    return reason;
}

const char *covey_connect(covey_frame *f, const void *address, size_t size) {
    return (f->btl ? f->btl->connect : f->mtl->connect)(f->module, f->rank, address, size);
}

void covey_close(covey_frame *f) { (f->btl ? f->btl->close : f->mtl->close)(f->module); }

#define DATA (void *)f->data, f->size

int covey_btl_send(covey_frame *f) { return f->btl->send(f->module, f->rank, (void *)f->header, f->header_size, DATA); }
int covey_btl_poll(covey_frame *f) { return f->btl->poll(f->module, f->packets, COVEY_BATCH); }
int covey_btl_arm(covey_frame *f) { return f->btl->arm && f->btl->arm(f->module); }
int covey_btl_drained(covey_frame *f) { return f->btl->drained(f->module); }

int covey_btl_drop(covey_frame *f) {
    if (f->btl->drop) f->btl->drop(f->module, f->rank);
    return 0;
}

int covey_mtl_inject(covey_frame *f) { return f->mtl->inject && f->mtl->inject(f->module, f->rank, f->tag, DATA); }
int covey_mtl_send(covey_frame *f) { return f->mtl->send(f->module, f->rank, f->tag, DATA, f->id); }
int covey_mtl_receive(covey_frame *f) { return f->mtl->receive(f->module, f->tag, f->ignore, DATA, f->id); }
int covey_mtl_probe(covey_frame *f) { return f->mtl->probe(f->module, f->tag, f->ignore, f->claim, f->id, f->events); }
int covey_mtl_take(covey_frame *f) { return f->mtl->take(f->module, DATA, f->id); }
int covey_mtl_poll(covey_frame *f) { return f->mtl->poll(f->module, f->events, f->room); }
int covey_mtl_arm(covey_frame *f) { return !f->mtl->arm || f->mtl->arm(f->module); }

int covey_mtl_cancel(covey_frame *f) {
    f->mtl->cancel(f->module, f->id);
    return 0;
}
