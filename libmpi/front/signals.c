/* Keeps the program's signals its own while a Go runtime lives in its process. */
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "backtrace.h"
#include "front.h"

enum { STACK_SIZE = 1 << 20 };

/* Go takes these five as it loads. It needs only the faults, and only those in its own code. */
static const int faults[] = {SIGSEGV, SIGBUS}, others[] = {SIGFPE, SIGPIPE, SIGURG};
/* These, like the faults, get a backtrace unless the program handles them. */
static const int crashes[] = {SIGABRT, SIGILL, SIGFPE};
#define EACH(name, list) for (const int *name = list; name < list + sizeof list / sizeof *list; name++)

static struct sigaction programs[NSIG], cores[NSIG];
static uintptr_t core_start, core_end;

static uintptr_t program_counter(const ucontext_t *context) {
#if defined(__x86_64__)
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#elif defined(__i386__)
    return (uintptr_t)context->uc_mcontext.gregs[REG_EIP];
#elif defined(__aarch64__)
    return context->uc_mcontext.pc;
#elif defined(__s390x__)
    return context->uc_mcontext.psw.addr;
#else
#error "program_counter does not know this architecture"
#endif
}

/* Makes the direct call that has faulted return. */
static void unwind(struct covey_direct *call, const siginfo_t *info, ucontext_t *context) {
    call->fault = info->si_addr ? (uintptr_t)info->si_addr : UINTPTR_MAX; /* the kernel gives none for a wild address */
#if defined(__x86_64__)
    context->uc_mcontext.gregs[REG_RSP] = (greg_t)call->stack;
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)covey_direct_core.unwind;
#elif defined(__aarch64__)
    context->uc_mcontext.sp = call->stack;
    context->uc_mcontext.pc = covey_direct_core.unwind;
#else
    (void)context;
#endif
}

static bool handles(const struct sigaction *action) { return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN; }

static void run_programs_handler(int number, siginfo_t *info, void *context) {
    struct sigaction action = programs[number];
    if (action.sa_flags & SA_RESETHAND) signal(number, SIG_DFL);
    if (action.sa_flags & SA_SIGINFO) action.sa_sigaction(number, info, context);
    else action.sa_handler(number);
}

/* The handler may make the page accessible and return, or call MPI_Abort. If a direct call has not begun, it
 * may also leave by longjmp. */
static void show_buffer_fault(int number, siginfo_t *info, void *context) {
    static const struct covey_frame_record unknown;
    const struct covey_frame_record *entry = covey_caller.entry;
    struct covey_direct *direct = covey_direct_now;
    if (direct && !direct->begun) covey_direct_now = NULL;
    if (!direct && !entry) covey_caller.entry = &unknown; /* it is one of Go's own threads */
    run_programs_handler(number, info, context);
    covey_caller.entry = entry;
    covey_direct_now = direct;
}

static void on_fault(int number, siginfo_t *info, void *context) {
    bool sent = info->si_code <= 0, handled = handles(&programs[number]);
    uintptr_t pc = program_counter(context);
    bool in_core = !sent && core_start <= pc && pc < core_end;
    /* No buffer is in the first page, so a fault there is Go's own. The kernel gives no address for a wild one. */
    bool in_buffer = in_core && (info->si_code == SI_KERNEL || (uintptr_t)info->si_addr >= 4096);
    if (in_buffer && handled) {
        show_buffer_fault(number, info, context);
    } else if (in_core && covey_direct_now) {
        unwind(covey_direct_now, info, context);
    } else if (in_core) {
        pthread_sigmask(SIG_BLOCK, &cores[number].sa_mask, NULL);
        cores[number].sa_sigaction(number, info, context);
    } else if (handled) {
        run_programs_handler(number, info, context);
    } else if (!sent || programs[number].sa_handler == SIG_DFL) {
        covey_print_backtrace(number);
        signal(number, SIG_DFL);
        if (sent) raise(number); /* otherwise the instruction faults again, and a core dump shows the program's own line */
    }
}

static void on_crash(int number) {
    covey_print_backtrace(number);
    raise(number);
}

/* Finds the loaded segment that holds an address. */
static int find_segment(struct dl_phdr_info *object, size_t size, void *address) {
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t)address - start < segment->p_memsz) {
            core_start = start;
            core_end = start + segment->p_memsz;
            return 1;
        }
    }
    return 0;
}

void covey_save_signals(void) {
    EACH(number, faults) sigaction(*number, NULL, &programs[*number]);
    EACH(number, others) sigaction(*number, NULL, &programs[*number]);
}

void covey_share_signals(const void *core_address) {
    dl_iterate_phdr(find_segment, (void *)core_address);
    EACH(number, faults) {
        struct sigaction ours = {.sa_sigaction = on_fault, .sa_mask = programs[*number].sa_mask};
        ours.sa_flags = SA_SIGINFO | SA_ONSTACK | (programs[*number].sa_flags & (SA_NODEFER | SA_RESTART));
        sigaction(*number, &ours, &cores[*number]);
    }
    EACH(number, others) {
        programs[*number].sa_flags |= SA_ONSTACK;
        sigaction(*number, &programs[*number], NULL);
    }
    EACH(number, crashes) {
        struct sigaction now, ours = {.sa_handler = on_crash, .sa_flags = SA_RESETHAND | SA_ONSTACK};
        if (sigaction(*number, NULL, &now) == 0 && now.sa_handler == SIG_DFL) sigaction(*number, &ours, NULL);
    }
}

/* Go moves the program's earlier handlers to the alternate stack, and its own is only 32 KiB. */
void *covey_add_signal_stack(void) {
    void *memory = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED) return NULL;
    stack_t now, ours = {.ss_sp = memory, .ss_size = STACK_SIZE};
    sigaltstack(NULL, &now);
    if (now.ss_flags & SS_DISABLE || now.ss_size < STACK_SIZE) sigaltstack(&ours, NULL);
    return memory;
}

void covey_remove_signal_stack(void *stack) {
    stack_t now, none = {.ss_flags = SS_DISABLE};
    sigaltstack(NULL, &now);
    if (now.ss_sp == stack) sigaltstack(&none, NULL);
    munmap(stack, STACK_SIZE);
}
