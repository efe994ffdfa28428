#define _POSIX_C_SOURCE 200809L

#include "poller.h"

#include <errno.h>
#include <stdint.h>
#include <unistd.h>

#ifdef __linux__

#include <sys/epoll.h>
#include <sys/timerfd.h>

static bool watch(rtsim_poller *poller, int descriptor) {
    return epoll_ctl(poller->descriptor, EPOLL_CTL_ADD, descriptor,
                     &(struct epoll_event){.events = EPOLLIN}) == 0;
}

bool rtsim_poller_open(rtsim_poller *poller, int socket, int bell, int interval_ms) {
    poller->interval_ms = interval_ms;
    poller->descriptor = epoll_create1(EPOLL_CLOEXEC);
    poller->timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (poller->descriptor >= 0 && poller->timer >= 0 && watch(poller, poller->timer) &&
        watch(poller, socket) && (bell < 0 || watch(poller, bell))) {
        return true;
    }
    rtsim_poller_close(poller);
    return false;
}

void rtsim_poller_forget(rtsim_poller *poller, int bell) {
    /* Closing it is not enough, since a forked child may hold it too. */
    if (poller->descriptor >= 0) epoll_ctl(poller->descriptor, EPOLL_CTL_DEL, bell, NULL);
}

void rtsim_poller_raise(rtsim_poller *poller) {
    struct itimerspec times = {.it_value.tv_nsec = 1, .it_interval.tv_nsec = poller->interval_ms * 1000000L};
    timerfd_settime(poller->timer, 0, &times, NULL);
}

#else

bool rtsim_poller_open(rtsim_poller *poller, int socket, int bell, int interval_ms) {
    (void)poller, (void)socket, (void)bell, (void)interval_ms;
    errno = ENOSYS;
    return false;
}

void rtsim_poller_forget(rtsim_poller *poller, int bell) { (void)poller, (void)bell; }

void rtsim_poller_raise(rtsim_poller *poller) { (void)poller; }

#endif

void rtsim_poller_clear(rtsim_poller *poller) {
    uint64_t expirations;
    while (read(poller->timer, &expirations, sizeof expirations) < 0 && errno == EINTR) continue;
}

void rtsim_poller_close(rtsim_poller *poller) {
    if (poller->descriptor >= 0) close(poller->descriptor);
    if (poller->timer >= 0) close(poller->timer);
    poller->descriptor = poller->timer = -1;
}
