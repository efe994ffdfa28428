/* Packets to and from bytes. This is internal to the client. */
#ifndef RTSIM_PACKETS_H
#define RTSIM_PACKETS_H

#include "rtsim.h"

enum {
    RTSIM_PROTOCOL = 1,
    RTSIM_LONGEST_NAME = 200,
    RTSIM_OUT_BYTES = 5 * 8 * RTSIM_MOST_NAMES + 128, /* a full command is the longest packet sent */
    RTSIM_IN_BYTES = 1 << 20,
};

/* A map that is known to be whole. */
typedef struct {
    const char *entries;
    uint32_t count;
} rtsim_packet;

/* One tick's readings, from either wire. */
typedef struct {
    int64_t seq, episode, ack;
    double time;
    rtsim_mode mode;
    char reason[sizeof((rtsim_sensors *)0)->reason];
    bool latched;
    uint64_t buttons;
    double *values; /* q, dq, tau, imu, wrench, axes and sensors */
} rtsim_frame;

/* How many of a frame's values come before those of `sensors`, and how many it has in all. */
size_t rtsim_fixed_readings(const rtsim_robot *robot);
size_t rtsim_all_readings(const rtsim_robot *robot);
void rtsim_unpack_frame(const rtsim_frame *frame, const rtsim_robot *robot, rtsim_sensors *sensors);

/* The readers return false if a key is missing or of the wrong type or length. */
bool rtsim_packet_open(rtsim_packet *packet, const char *data, size_t size);
bool rtsim_packet_says(rtsim_packet packet, const char *key, const char *text);
bool rtsim_packet_flag(rtsim_packet packet, const char *key);
bool rtsim_packet_integer(rtsim_packet packet, const char *key, int64_t *value);
bool rtsim_packet_text(rtsim_packet packet, const char *key, char *text, size_t capacity);
/* `strings` gets the names, and is at least as long as the packet. The caller frees `robot->sensors`. */
bool rtsim_packet_robot(rtsim_packet packet, rtsim_robot *robot, char *strings);
bool rtsim_packet_sensors(rtsim_packet packet, const rtsim_robot *robot, rtsim_frame *frame, size_t readings);

/* The writers fill a buffer of RTSIM_OUT_BYTES, and return how much of it. */
size_t rtsim_write_hello(char *out, const char *name, double period, const char *token);
size_t rtsim_write_command(char *out, int64_t seq, const rtsim_command *command, size_t joints);
size_t rtsim_write_ping(char *out, int64_t id);
size_t rtsim_write_bye(char *out, const char *error);

#endif
