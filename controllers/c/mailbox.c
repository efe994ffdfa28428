#define _GNU_SOURCE

#include "mailbox.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

/* Places, in words of 8 bytes */
enum {
    MAGIC_AT,
    READING_COUNT,
    COMMAND_AT,
    NOTICES = 8,
    ROBOT_SLEEPS,
    CONTROLLER_SLEEPS = 16,
    SENSOR_AT = 24
};
enum { SEQ = 1, TIME, EPISODE, ACK, BUTTONS, MODE, LATCHED, REASON_SIZE, REASON, READINGS = REASON + 16 };
enum { COMMAND_SEQ = 1, HELLOS, GIVEN, ROWS };

enum { MAX_SLEEPS_BETWEEN_SPINS = 1000 };
static const double SPIN_SECONDS = 200e-6;

double rtsim_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Frames go word by word, since memcpy on memory that another process writes would be a data race. */
static uint64_t load(const _Atomic uint64_t *word) {
    return atomic_load_explicit(word, memory_order_relaxed);
}

static void store(_Atomic uint64_t *word, uint64_t value) {
    atomic_store_explicit(word, value, memory_order_relaxed);
}

static void load_words(void *to, const _Atomic uint64_t *from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t word = load(from + i);
        memcpy((char *)to + sizeof word * i, &word, sizeof word);
    }
}

static void store_words(_Atomic uint64_t *to, const double *from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t word;
        memcpy(&word, from + i, sizeof word);
        store(to + i, word);
    }
}

static void close_socket(int *descriptor) {
    if (*descriptor >= 0) close(*descriptor);
    *descriptor = -1;
}

/* An atomic that needs a lock would not exclude another process. */
#if defined(__linux__) && ATOMIC_LLONG_LOCK_FREE == 2

#include <sys/random.h>

bool rtsim_mailbox_listen(rtsim_mailbox *box) {
    unsigned char random[RTSIM_TOKEN_DIGITS / 2];
    if (getrandom(random, sizeof random, 0) != (ssize_t)sizeof random) return false;
    for (size_t i = 0; i < sizeof random; i++) snprintf(box->token + 2 * i, 3, "%02x", random[i]);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "rtsim-memory-%s", box->token);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    box->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (box->listener < 0 || bind(box->listener, (struct sockaddr *)&address, size) != 0 ||
        listen(box->listener, SOMAXCONN) != 0) {
        close_socket(&box->listener);
    }
    return box->listener >= 0;
}

static bool is_own_user(int peer) {
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    return getsockopt(peer, SOL_SOCKET, SO_PEERCRED, &credentials, &size) == 0 &&
           credentials.uid == geteuid();
}

static int receive_descriptor(int bell) {
    int descriptor = -1;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptor)];
    struct iovec data = {.iov_base = &byte, .iov_len = 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control};
    message.msg_controllen = CMSG_LEN(sizeof descriptor); /* room for one, so that no other is left open */
    struct cmsghdr *header = recvmsg(bell, &message, MSG_CMSG_CLOEXEC) == 1 ? CMSG_FIRSTHDR(&message) : NULL;
    if (header != NULL && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
    }
    return descriptor;
}

static const char *map(rtsim_mailbox *box, int descriptor) {
    struct stat file;
    int seals = fcntl(descriptor, F_GET_SEALS);
    /* Reading memory that has shrunk would kill this process. */
    if (seals < 0 || !(seals & F_SEAL_SHRINK)) return "it is not sealed";
    if (fstat(descriptor, &file) != 0 || file.st_size < 8 * (SENSOR_AT + READINGS))
        return "it has another format";
    box->bytes = (size_t)file.st_size;
    void *memory = mmap(NULL, box->bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, descriptor, 0);
    if (memory == MAP_FAILED) return strerror(errno);
    box->words = memory;
    return memcmp(memory, "rtsimSM1", 8) == 0 ? NULL : "it has another format";
}

const char *rtsim_mailbox_accept(rtsim_mailbox *box, size_t readings, size_t joints) {
    while ((box->bell = accept4(box->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0) {
        if (is_own_user(box->bell)) break;
        close(box->bell);
    }
    int descriptor = box->bell < 0 ? -1 : receive_descriptor(box->bell);
    if (descriptor < 0) return "no descriptor came";
    const char *problem = map(box, descriptor);
    close(descriptor);
    if (problem != NULL) return problem;
    uint64_t size = box->bytes / 8, count = load(box->words + READING_COUNT),
             at = load(box->words + COMMAND_AT);
    if (count < readings || count > size || at < SENSOR_AT + READINGS + count || at > size ||
        size - at < ROWS + 5 * joints) {
        return "it does not fit the robot's description";
    }
    box->command_at = (size_t)at;
    box->hellos_sent = 1;
    return NULL;
}

static void ring(rtsim_mailbox *box) {
    /* If this fails, the robot has rings enough, or is gone, which the next wait finds. */
    (void)send(box->bell, "", 1, MSG_NOSIGNAL);
}

#else

bool rtsim_mailbox_listen(rtsim_mailbox *box) { return (void)box, false; }

const char *rtsim_mailbox_accept(rtsim_mailbox *box, size_t readings, size_t joints) {
    return (void)box, (void)readings, (void)joints, "this system has none";
}

static void ring(rtsim_mailbox *box) { (void)box; }

#endif

void rtsim_mailbox_stop_listening(rtsim_mailbox *box) { close_socket(&box->listener); }

void rtsim_mailbox_close(rtsim_mailbox *box, double patience) {
    double deadline = rtsim_now() + patience, left;
    while (box->bell >= 0 && (left = deadline - rtsim_now()) > 0 && rtsim_mailbox_drain(box)) {
        poll(&(struct pollfd){.fd = box->bell, .events = POLLIN}, 1, (int)(1000 * left) + 1);
    }
    close_socket(&box->listener);
    close_socket(&box->bell);
    if (box->words != NULL) munmap((void *)box->words, box->bytes);
    box->words = NULL;
}

bool rtsim_mailbox_packet_due(const rtsim_mailbox *box) {
    return load(box->words + NOTICES) > box->packets_read;
}

bool rtsim_mailbox_has_frame(const rtsim_mailbox *box) {
    uint64_t counter = load(box->words + SENSOR_AT);
    return counter != box->counter_read && counter % 2 == 0;
}

bool rtsim_mailbox_read(rtsim_mailbox *box, rtsim_frame *frame, size_t readings) {
    _Atomic uint64_t *from = box->words + SENSOR_AT;
    uint64_t counter = atomic_load_explicit(from, memory_order_acquire), head[READINGS];
    load_words(head, from, READINGS);
    load_words(frame->values, from + READINGS, readings);
    atomic_thread_fence(memory_order_acquire);
    if (counter % 2 == 1 || load(from) != counter) return false;
    box->counter_read = counter;

    frame->seq = (int64_t)head[SEQ];
    memcpy(&frame->time, head + TIME, sizeof frame->time);
    frame->episode = (int64_t)head[EPISODE];
    frame->ack = (int64_t)head[ACK];
    frame->buttons = head[BUTTONS];
    frame->mode = head[MODE] < RTSIM_SAFE ? (rtsim_mode)head[MODE] : RTSIM_SAFE;
    frame->latched = head[LATCHED] != 0;
    size_t size =
        head[REASON_SIZE] < sizeof frame->reason ? (size_t)head[REASON_SIZE] : sizeof frame->reason - 1;
    memcpy(frame->reason, head + REASON, size);
    frame->reason[size] = '\0';
    return true;
}

void rtsim_mailbox_write(rtsim_mailbox *box, int64_t seq, const rtsim_command *command, size_t joints) {
    const double *rows[] = {command->tau, command->q, command->dq, command->kp, command->kd};
    _Atomic uint64_t *to = box->words + box->command_at;
    uint64_t given = 0;
    store(to, ++box->counter_written);
    atomic_thread_fence(memory_order_release);
    for (size_t row = 0; row < 5; row++) {
        if (rows[row] == NULL) continue;
        given |= 1u << row;
        store_words(to + ROWS + row * joints, rows[row], joints);
    }
    store(to + COMMAND_SEQ, (uint64_t)seq);
    store(to + HELLOS, box->hellos_sent);
    store(to + GIVEN, given);
    atomic_store_explicit(to, ++box->counter_written, memory_order_release);
    atomic_thread_fence(memory_order_seq_cst);
    if (load(box->words + ROBOT_SLEEPS)) ring(box);
}

/* Waking takes longer than a whole round trip. But a spin that finds nothing in time has wasted a core, or on
 * a busy machine has yielded a whole time slice. So each doubles the number of waits that go straight to
 * sleep, and about a hundred that succeed halve it again. */
bool rtsim_mailbox_spin(rtsim_mailbox *box) {
    if (box->sleeps_due > 0) {
        box->sleeps_due--;
        return false;
    }
    double deadline = rtsim_now() + SPIN_SECONDS;
    do {
        sched_yield(); /* the robot may need this very core */
        if (rtsim_now() > deadline) {
            box->sleeps_due = box->backoff;
            box->backoff = 2 * box->backoff + 1;
            if (box->backoff > MAX_SLEEPS_BETWEEN_SPINS) box->backoff = MAX_SLEEPS_BETWEEN_SPINS;
            return false;
        }
    } while (!rtsim_mailbox_has_frame(box));
    if (box->backoff > 0) box->backoff -= 1 + box->backoff / 128;
    return true;
}

void rtsim_mailbox_want_rings(rtsim_mailbox *box, bool wanted) {
    store(box->words + CONTROLLER_SLEEPS, wanted);
    atomic_thread_fence(memory_order_seq_cst);
}

bool rtsim_mailbox_drain(rtsim_mailbox *box) {
    char rings[1024];
    ssize_t count = recv(box->bell, rings, sizeof rings, 0);
    return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}
