/* The controller's end of the shared memory, as docs/packets.md describes it. This is internal to the client.
 */
#ifndef RTSIM_MAILBOX_H
#define RTSIM_MAILBOX_H

#include <stdatomic.h>

#include "packets.h"

enum { RTSIM_TOKEN_DIGITS = 32 };

typedef struct {
    int listener, bell;      /* Unix sockets, or -1 */
    _Atomic uint64_t *words; /* NULL without memory */
    size_t bytes, command_at;
    uint64_t counter_read, counter_written;
    uint64_t packets_read, hellos_sent; /* over ZeroMQ; the owner of that socket counts them */
    int sleeps_due, backoff;
    char token[RTSIM_TOKEN_DIGITS + 1];
} rtsim_mailbox;

/* Seconds on the monotonic clock. */
double rtsim_now(void);

/* Make a token, and listen under it. False if this system cannot. */
bool rtsim_mailbox_listen(rtsim_mailbox *box);
/* Take the memory that a `robot` packet has announced. Returns NULL, or what is wrong with it. */
const char *rtsim_mailbox_accept(rtsim_mailbox *box, size_t readings, size_t joints);
void rtsim_mailbox_stop_listening(rtsim_mailbox *box);
/* Hang up, once the robot has done so or `patience` seconds have passed. */
void rtsim_mailbox_close(rtsim_mailbox *box, double patience);

/* Whether a packet waits in the ZeroMQ socket, or is on its way there. */
bool rtsim_mailbox_packet_due(const rtsim_mailbox *box);
/* Whether there is a new sensor frame that is not being written. */
bool rtsim_mailbox_has_frame(const rtsim_mailbox *box);
/* Copy that frame. If this returns false, the robot has begun another and `frame` holds nonsense. */
bool rtsim_mailbox_read(rtsim_mailbox *box, rtsim_frame *frame, size_t readings);
/* Replace the command frame, and wake the robot if it sleeps. */
void rtsim_mailbox_write(rtsim_mailbox *box, int64_t seq, const rtsim_command *command, size_t joints);

/* Stay awake for a frame that is near, and return whether it came. */
bool rtsim_mailbox_spin(rtsim_mailbox *box);
/* Whether the robot is to ring. After asking for that, look for a frame and a packet before sleeping. */
void rtsim_mailbox_want_rings(rtsim_mailbox *box, bool wanted);
/* Take the rings out of the bell. False if the robot has hung up. */
bool rtsim_mailbox_drain(rtsim_mailbox *box);

#endif
