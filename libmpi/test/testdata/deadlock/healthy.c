/* healthy CASE: rank 1 waits for rank 0, which seems stuck until the file "go" exists. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static sem_t own, *gate = &own;

static int may_go(void) { return access("go", F_OK) == 0; }
static void give(int peer) { MPI_Send(NULL, 0, MPI_INT, peer, 0, WORLD); }

static void take(int peer) {
    MPI_Recv(NULL, 0, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE); // @take
}

static void linger(void) {
    while (!may_go()) usleep(50000);
}

static void *after_a_while(void *unused) {
    linger();
    give(1);
    return unused;
}

static void *after_the_gate(void *unused) {
    while (sem_wait(gate)) continue;
    give(1);
    return unused;
}

static void beside(void *(*other)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, other, NULL);
    take(1);
    pthread_join(thread, NULL);
}

static void thread(void) { beside(after_a_while); }

static void on_signal(int number) {
    if (may_go()) sem_post(gate);
    alarm(1);
}

static void handler(void) {
    signal(SIGALRM, on_signal);
    alarm(1);
    beside(after_the_gate);
    alarm(0);
}

static void process(void) {
    gate = mmap(NULL, sizeof *gate, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(gate, 1, 0);
    if (fork() == 0) {
        linger();
        _exit(sem_post(gate));
    }
    beside(after_the_gate);
}

static void computing(void) {
    after_a_while(NULL);
    take(1);
}

static void polling(void) {
    for (int found; !may_go(); usleep(10000)) MPI_Iprobe(1, 0, WORLD, &found, MPI_STATUS_IGNORE);
    computing();
}

static void spinning(void) {
    for (int found; !may_go(); usleep(1000))
        for (int i = 0; i < 2000; i++) MPI_Iprobe(1, 0, WORLD, &found, MPI_STATUS_IGNORE); // @spin
    computing();
}

static void stopped(void) {
    pid_t parent = getpid();
    if (fork() == 0) {
        kill(parent, SIGSTOP);
        linger();
        _exit(kill(parent, SIGCONT));
    }
    beside(after_a_while);
}

/* The message is with the kernel, and the link carries nothing. */
static void cut(void) {
    if (system("ip link set lo down")) exit(2);
    if (fork() == 0) {
        linger();
        _exit(execlp("ip", "ip", "link", "set", "lo", "up", NULL));
    }
    give(1);
    take(1);
}

/* Another process holds the lock that a write in the background needs. */
static void file(void) {
    MPI_File f;
    MPI_Request write;
    MPI_File_open(MPI_COMM_SELF, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &f);
    MPI_File_set_atomicity(f, 1);
    int fd = open("data", O_RDWR);
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    if (fork() == 0) {
        linger();
        _exit(0);
    }
    close(fd);
    MPI_File_iwrite(f, &fd, 1, MPI_INT, &write);
    MPI_Wait(&write, MPI_STATUS_IGNORE); // @write
    MPI_File_close(&f);
    computing();
}

static void spawned(char *program) {
    MPI_Comm other;
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        linger();
        MPI_Send(NULL, 0, MPI_INT, 0, 0, other);
    } else {
        MPI_Comm_spawn(program, (char *[]){"child", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
        computing();
    }
    MPI_Comm_disconnect(&other);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});
    MPI_Comm_rank(WORLD, &rank);
    MPI_Barrier(WORLD);
    sem_init(&own, 0, 0);
    if (!strcmp(argv[1], "child")) {
        spawned(NULL);
    } else if (rank == 1) {
        give(0);
        take(0);
        give(0);
    } else {
        take(1);
        if (!strcmp(argv[1], "parent")) spawned(argv[0]);
#define CASE(function) if (!strcmp(argv[1], #function)) function();
        CASE(thread) CASE(handler) CASE(process) CASE(computing) CASE(polling) CASE(spinning) CASE(stopped) CASE(cut) CASE(file)
    }
    return MPI_Finalize();
}
