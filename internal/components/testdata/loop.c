/* A btl that does as little as one can: it hands a rank's packet back to it, as if from the peer. Macros spoil it. */
#include <covey_mca.h>

#include <stdio.h>
#include <string.h>

#ifndef TABLE
#define TABLE covey_btl_v1
#endif
#ifndef CLOSE
#define CLOSE close_module
#endif
#ifndef DRAINED
#define DRAINED NULL
#endif
#ifndef DEFAULT
#define DEFAULT "0"
#endif

static const covey_param params[] = {{"size", COVEY_PARAM_SIZE, DEFAULT, 0, 0, "Any other than 0 makes it decline."}, {0}};
static char packet[COVEY_MIN_PACKET];
static int from;
static size_t length;

static const char *open_module(const covey_env *env, covey_properties *properties) {
    static char reason[40];
    snprintf(reason, sizeof reason, "the size is %d", (int)env->values[0].number);
    properties->max_packet = sizeof packet;
    return env->values[0].number ? reason : NULL;
}

static const char *connect_to(void *m, int rank, const void *address, size_t size) { return (void)m, (void)rank, (void)address, (void)size, NULL; }

static bool send_packet(void *m, int rank, const void *header, size_t header_size, const void *payload, size_t size) {
    memcpy(packet, header, header_size);
    memcpy(packet + header_size, payload, size);
    from = rank;
    length = header_size + size;
    return (void)m, true;
}

static int poll_once(void *m, covey_btl_event *events, int room) {
    if (!length) return 0;
    *events = (covey_btl_event){.rank = from, .packet = packet, .size = length};
    length = 0;
    return (void)m, (void)room, 1;
}

void close_module(void *m) { (void)m; }
void nowhere(void *m);
bool never(void *m) { return (void)m, false; }

const covey_btl TABLE = {
    .params = params, .open = open_module, .connect = connect_to, .send = send_packet, .poll = poll_once, .drained = DRAINED, .close = CLOSE,
};
