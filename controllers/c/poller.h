/* The one descriptor that stands for all that a connection waits for. This is internal to the client. */
#ifndef RTSIM_POLLER_H
#define RTSIM_POLLER_H

#include <stdbool.h>

typedef struct {
    int descriptor, timer; /* -1 until it is opened */
    int interval_ms;
} rtsim_poller;

/* It is readable while `socket` or `bell` is, and every `interval_ms`. `bell` may be -1. */
bool rtsim_poller_open(rtsim_poller *poller, int socket, int bell, int interval_ms);
void rtsim_poller_forget(rtsim_poller *poller, int bell);
/* Make it readable now, and take that back. */
void rtsim_poller_raise(rtsim_poller *poller);
void rtsim_poller_clear(rtsim_poller *poller);
void rtsim_poller_close(rtsim_poller *poller);

#endif
