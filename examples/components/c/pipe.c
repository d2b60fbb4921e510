/* A whole btl in C. Each rank reads one pipe, which the other ranks of its host open through /proc.
   The kernel lets only the same user do that, and never splits a write of up to PIPE_BUF bytes.

       mpicc -shared -fPIC -o mca_btl_pipe.so pipe.c
       mpirun --mca mca_base_component_path "$PWD" --mca btl self,pipe -n 4 PROGRAM */
#define _GNU_SOURCE
#include <covey_mca.h>

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { CAPACITY };
static const covey_param params[] = {
    [CAPACITY] = {"capacity", COVEY_PARAM_SIZE, "64k", 4096, 1 << 20, "The bytes that a rank's pipe holds."},
    {0},
};

typedef struct {
    char host[HOST_NAME_MAX + 1], path[64];
    ino_t inode;
} address;

/* It goes before each packet. */
typedef struct {
    int rank;
    unsigned size;
} prefix;

typedef struct {
    int rank, size;
    int ends[2];
    int epoll;  /* of this rank's pipe, and of those that were full */
    int *peers; /* by rank: its pipe, or 0 */
    address own;
    size_t start, end; /* the bytes of input that have not been delivered */
    char input[16 * PIPE_BUF];
} module;

static void close_module(void *state) {
    module *m = state;
    for (int rank = 0; m->peers && rank < m->size; rank++)
        if (m->peers[rank]) close(m->peers[rank]);
    close(m->ends[0]);
    close(m->ends[1]);
    close(m->epoll);
    free(m->peers);
    free(m);
}

static const char *open_module(const covey_env *env, covey_properties *properties) {
    module *m = malloc(sizeof *m);
    if (!m) return strerror(errno);
    *m = (module){.rank = env->rank, .size = env->size, .ends = {-1, -1}, .epoll = epoll_create1(EPOLL_CLOEXEC)};
    m->peers = calloc(env->size, sizeof *m->peers);
    struct stat file;
    if (!m->peers || m->epoll < 0 || pipe2(m->ends, O_NONBLOCK | O_CLOEXEC) || fstat(m->ends[0], &file) ||
        fcntl(m->ends[0], F_SETPIPE_SZ, (int)env->values[CAPACITY].number) < 0 ||
        epoll_ctl(m->epoll, EPOLL_CTL_ADD, m->ends[0], &(struct epoll_event){.events = EPOLLIN})) {
        const char *reason = strerror(errno);
        close_module(m);
        return reason;
    }
    m->own.inode = file.st_ino;
    gethostname(m->own.host, HOST_NAME_MAX);
    snprintf(m->own.path, sizeof m->own.path, "/proc/%d/fd/%d", getpid(), m->ends[0]);

    *properties = (covey_properties){
        .module = m, .address_size = sizeof m->own, .descriptor = m->epoll, .max_packet = PIPE_BUF - sizeof(prefix)};
    memcpy(properties->address, &m->own, sizeof m->own);
    return NULL;
}

static const char *connect_to(void *state, int rank, const void *bytes, size_t size) {
    module *m = state;
    address peer;
    if (size != sizeof peer) return "it is another kind of machine";
    memcpy(&peer, bytes, size);
    struct stat file;
    if (strcmp(peer.host, m->own.host) || stat(peer.path, &file) || file.st_ino != peer.inode) return "it is not on this host";
    /* Opened for reading too, the pipe never raises SIGPIPE. */
    int fd = open(peer.path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) return strerror(errno);
    m->peers[rank] = fd;
    return epoll_ctl(m->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){0}) ? strerror(errno) : NULL;
}

static bool send_packet(void *state, int rank, const void *header, size_t header_size, const void *payload, size_t size) {
    module *m = state;
    prefix p = {m->rank, header_size + size};
    struct iovec parts[] = {{&p, sizeof p}, {(void *)header, header_size}, {(void *)payload, size}};
    if (writev(m->peers[rank], parts, 3) > 0) return true;
    epoll_ctl(m->epoll, EPOLL_CTL_MOD, m->peers[rank], &(struct epoll_event){.events = EPOLLOUT | EPOLLONESHOT});
    return false;
}

/* has_packet reports whether the input starts with a whole packet, and stores its prefix. */
static bool has_packet(module *m, prefix *p) {
    if (m->end - m->start < sizeof *p) return false;
    memcpy(p, m->input + m->start, sizeof *p);
    return m->end - m->start >= sizeof *p + p->size;
}

static int poll_pipe(void *state, covey_btl_event *events, int room) {
    module *m = state;
    prefix p;
    if (!has_packet(m, &p)) {
        m->end -= m->start;
        memmove(m->input, m->input + m->start, m->end);
        m->start = 0;
        ssize_t got = read(m->ends[0], m->input + m->end, sizeof m->input - m->end);
        if (got > 0) m->end += got;
    }
    int n = 0;
    for (; n < room && has_packet(m, &p); m->start += sizeof p + p.size)
        events[n++] = (covey_btl_event){.rank = p.rank, .packet = m->input + m->start + sizeof p, .size = p.size};
    return n;
}

static bool arm(void *state) {
    module *m = state;
    return !has_packet(m, &(prefix){0}) && epoll_wait(m->epoll, &(struct epoll_event){0}, 1, 0) == 0;
}

/* A packet that has been taken is in its receiver's pipe, so there is no need for drained or drop. */
const covey_btl covey_btl_v1 = {
    .priority = 50, .params = params,
    .open = open_module, .connect = connect_to, .send = send_packet, .poll = poll_pipe, .arm = arm, .close = close_module,
};
