//go:build (ofi || ucx) && cgo

#include "native.h"

void covey_mtl_finish(covey_mtl *m, covey_slot *slot, int outcome) {
    if (slot->transient) m->forget(slot->transient, slot->transient_size);
    slot->transient = NULL;
    slot->event.outcome = outcome;
    slot->next = NULL;
    *(m->first ? &m->last->next : &m->first) = slot;
    m->last = slot;
}

static const int taken[COVEY_TAKEN_SIGNALS] = {SIGHUP, SIGINT, SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGTERM};

void covey_mtl_save_signals(covey_signals *saved) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved->mask);
    sigaltstack(NULL, &saved->stack);
    for (int i = 0; i < COVEY_TAKEN_SIGNALS; i++) sigaction(taken[i], NULL, &saved->actions[i]);
}

void covey_mtl_restore_signals(const covey_signals *saved) {
    for (int i = 0; i < COVEY_TAKEN_SIGNALS; i++) sigaction(taken[i], &saved->actions[i], NULL);
    sigaltstack(&saved->stack, NULL);
    pthread_sigmask(SIG_SETMASK, &saved->mask, NULL);
}
