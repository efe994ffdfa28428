#define _POSIX_C_SOURCE 200809L

#include "rtsim.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zmq.h>

#include "packets.h"

enum {
    POLL_MS = 100,
    POLLS_BETWEEN_PINGS = 5,
    BYE_LINGER_MS = 500,
    LONG_BACKLOG = 100,
    MAX_DRAINED = 10000,
    CUTS_TO_BLAME_KEYS = 3,
    KEY_LENGTH = 40,
    /* libzmq sends from our own buffers, or it would allocate for each packet. There are more of them than
     * it can hold, in its queue and in its encoder, so the one being written is never in its hands. */
    QUEUED_PACKETS = 32,
    OUT_BUFFERS = QUEUED_PACKETS + 4,
};
static const double SILENCE_SECONDS = 5.0, LONG_GAP_SECONDS = 0.1;

struct rtsim_connection {
    void *context, *socket, *events;
    const volatile sig_atomic_t *stop;
    double patience, handed_over_at;
    rtsim_status status; /* once it is not RTSIM_OK, the connection is over */
    bool welcomed, has_keys, has_newest, has_rejection, robot_left;
    int silent_polls, cuts, next_out;
    int64_t highest_seq, handed_over_seq, pings, pong_id, pong_seq;
    size_t hello_size;
    rtsim_robot robot;
    char endpoint[RTSIM_TEXT / 2], error[RTSIM_TEXT], rejection[RTSIM_TEXT];
    char hello[RTSIM_OUT_BYTES], out[OUT_BUFFERS][RTSIM_OUT_BYTES];
    char in[RTSIM_IN_BYTES], strings[RTSIM_IN_BYTES];
};

__attribute__((format(printf, 2, 3))) static rtsim_status complain(rtsim_connection *c, const char *format,
                                                                   ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(c->error, sizeof c->error, format, arguments);
    va_end(arguments);
    return RTSIM_ERROR;
}

static void lose_robot(rtsim_connection *c, const char *cause) {
    c->status = complain(c, "the robot at %s %s", c->endpoint, cause);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The queue fills only when the robot has stopped reading, which the next read reports. */
static void send_out(rtsim_connection *c, size_t size) {
    int sent;
    do sent = zmq_send_const(c->socket, c->out[c->next_out], size, ZMQ_DONTWAIT);
    while (sent < 0 && errno == EINTR);
    if (sent >= 0) c->next_out = (c->next_out + 1) % OUT_BUFFERS;
}

static void ping(rtsim_connection *c) { send_out(c, rtsim_write_ping(c->out[c->next_out], ++c->pings)); }

void rtsim_resume(rtsim_connection *c) {
    memcpy(c->out[c->next_out], c->hello, c->hello_size);
    send_out(c, c->hello_size);
}

static void on_event(rtsim_connection *c, uint16_t event) {
    if (event == ZMQ_EVENT_DISCONNECTED) {
        c->robot_left = c->welcomed;
        if (!c->welcomed) rtsim_resume(c); /* the hello may have gone with the connection */
    } else if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) {
        lose_robot(c, "does not allow this key");
    } else if (event == ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL || ++c->cuts >= CUTS_TO_BLAME_KEYS) {
        lose_robot(c, c->has_keys ? "has another key than the one given, or none"
                                  : "cuts the connection; if it has keys, set RTSIM_KEY and RTSIM_ROBOT_KEY");
    }
}

static void on_silence(rtsim_connection *c) {
    /* A poll after the disconnection was seen, since the robot's bye may have been just behind it. */
    if (c->robot_left) {
        lose_robot(c, "went away without a bye");
        return;
    }
    char frame[RTSIM_TEXT];
    while (c->status == RTSIM_OK && zmq_recv(c->events, frame, sizeof frame, ZMQ_DONTWAIT) >= 0) {
        uint16_t event;
        memcpy(&event, frame, sizeof event);
        zmq_recv(c->events, frame, sizeof frame, ZMQ_DONTWAIT); /* the address */
        on_event(c, event);
    }
    /* Polls are counted, not seconds, so that a stop of this process is not blamed on the robot. */
    if (++c->silent_polls * (POLL_MS / 1000.0) >= c->patience && c->status == RTSIM_OK) {
        lose_robot(c, "does not answer");
    } else if (c->welcomed && c->silent_polls % POLLS_BETWEEN_PINGS == 0) {
        ping(c); /* a slow or lockstep robot is silent but alive */
    }
}

static void on_welcome(rtsim_connection *c, rtsim_packet packet) {
    int64_t protocol;
    if (!rtsim_packet_integer(packet, "protocol", &protocol) || protocol != RTSIM_PROTOCOL) {
        lose_robot(c, "speaks another protocol");
    } else if (!rtsim_packet_robot(packet, &c->robot, c->strings)) {
        lose_robot(c, "sent a description that is malformed, or past RTSIM_MOST_NAMES");
    } else {
        c->welcomed = true;
    }
}

static void on_refusal(rtsim_connection *c, rtsim_packet packet) {
    rtsim_packet_text(packet, "message", c->rejection, sizeof c->rejection);
    if (!c->welcomed || rtsim_packet_says(packet, "code", "replaced") ||
        rtsim_packet_says(packet, "code", "busy")) {
        c->status = complain(c, "the robot at %s refuses: %s", c->endpoint, c->rejection);
    } else {
        c->has_rejection = true;
    }
}

static void on_sensors(rtsim_connection *c, rtsim_packet packet, rtsim_sensors *sensors) {
    int64_t seq;
    if (rtsim_packet_integer(packet, "seq", &seq) && seq < c->highest_seq) return; /* it was overtaken */
    if (!rtsim_packet_sensors(packet, &c->robot, sensors)) {
        lose_robot(c, "sent a sensor packet that does not fit its description");
        return;
    }
    c->has_newest = true;
    c->highest_seq = sensors->seq;
}

/* Take in one packet, and return whether there was one. Without ZMQ_DONTWAIT, wait for one poll's time. */
static bool receive(rtsim_connection *c, rtsim_sensors *sensors, int flags) {
    if (c->status == RTSIM_OK && c->stop != NULL && *c->stop) c->status = RTSIM_END;
    if (c->status != RTSIM_OK) return false;
    int size = zmq_recv(c->socket, c->in, sizeof c->in, flags);
    if (size < 0) {
        if (errno != EAGAIN && errno != EINTR)
            lose_robot(c, "cannot be read");
        else if (errno == EAGAIN && flags == 0)
            on_silence(c);
        return false;
    }
    c->silent_polls = 0;
    rtsim_packet packet;
    if (size > RTSIM_IN_BYTES || !rtsim_packet_open(&packet, c->in, (size_t)size)) {
        lose_robot(c, "sent a packet that is malformed or too large");
    } else if (rtsim_packet_says(packet, "type", "sensor")) {
        if (sensors != NULL) on_sensors(c, packet, sensors);
    } else if (rtsim_packet_says(packet, "type", "pong")) {
        rtsim_packet_integer(packet, "id", &c->pong_id);
        rtsim_packet_integer(packet, "seq", &c->pong_seq);
    } else if (rtsim_packet_says(packet, "type", "robot")) {
        if (!c->welcomed) on_welcome(c, packet);
    } else if (rtsim_packet_says(packet, "type", "error")) {
        on_refusal(c, packet);
    } else if (rtsim_packet_says(packet, "type", "bye")) {
        c->status = RTSIM_END;
        c->robot_left = true;
    }
    return true;
}

static int drain(rtsim_connection *c, rtsim_sensors *sensors) {
    int count = 0;
    while (count < MAX_DRAINED && receive(c, sensors, ZMQ_DONTWAIT)) count++;
    return count;
}

/* An empty queue proves nothing after a pause, so read on to the packet that the robot calls its newest. */
static void catch_up(rtsim_connection *c, rtsim_sensors *sensors) {
    int64_t first_ping = c->pings + 1;
    double ping_due = 0;
    while (c->status == RTSIM_OK && (c->pong_id < first_ping || c->highest_seq < c->pong_seq)) {
        if (c->pong_id < first_ping && now() >= ping_due) { /* a full buffer drops the pong too */
            ping(c);
            ping_due = now() + POLL_MS / 5000.0;
        }
        receive(c, sensors, 0);
        drain(c, sensors);
    }
}

rtsim_status rtsim_read(rtsim_connection *c, rtsim_sensors *sensors) {
    int backlog = 0;
    for (c->has_newest = false; !c->has_newest && c->status == RTSIM_OK; backlog = drain(c, sensors)) {
        receive(c, sensors, 0);
    }
    bool was_away = backlog > LONG_BACKLOG || now() - c->handed_over_at > LONG_GAP_SECONDS + c->robot.period;
    if (was_away) catch_up(c, sensors);
    c->handed_over_at = now();
    c->handed_over_seq = c->highest_seq;
    return c->status;
}

rtsim_status rtsim_send(rtsim_connection *c, const rtsim_command *command) {
    if (c->status != RTSIM_OK) return c->status;
    if (c->handed_over_seq < 0) return complain(c, "a command answers a sensor packet: read one first");
    if (command->kp != NULL && command->q == NULL) {
        return complain(c, "kp is given without q, which would pull every joint to zero");
    }
    const double *rows[] = {command->kp, command->kd, command->tau, command->q, command->dq};
    for (int row = 0; row < 5; row++) {
        for (size_t joint = 0; rows[row] != NULL && joint < c->robot.joints.count; joint++) {
            if (!isfinite(rows[row][joint]) || (row < 2 && rows[row][joint] < 0)) {
                const char *name = c->robot.joints.names[joint];
                return complain(c, "the command for %s holds a NaN, an infinity or a negative gain", name);
            }
        }
    }
    c->error[0] = '\0'; /* a program that goes on has dealt with it */
    send_out(c, rtsim_write_command(c->out[c->next_out], c->handed_over_seq, command, c->robot.joints.count));
    return RTSIM_OK;
}

static const char *given_or_set(const char *given, const char *variable) {
    const char *value = given != NULL ? given : getenv(variable);
    return value != NULL && *value != '\0' ? value : NULL;
}

/* `kind` is "public" or "secret", as the lines of a certificate file begin. */
static rtsim_status use_key(rtsim_connection *c, int option, const char *path, const char *kind) {
    FILE *file = fopen(path, "r");
    if (file == NULL) return complain(c, "%s: cannot read it: %s", path, strerror(errno));
    char line[RTSIM_TEXT], word[8], key[KEY_LENGTH + 2];
    bool found = false;
    for (int lines = 0; !found && lines < 1000 && fgets(line, sizeof line, file) != NULL; lines++) {
        found = sscanf(line, " %6[a-z]-key = \"%41[^\"]", word, key) == 2 && strcmp(word, kind) == 0;
    }
    fclose(file);
    if (!found || strlen(key) != KEY_LENGTH || zmq_setsockopt(c->socket, option, key, KEY_LENGTH + 1) != 0) {
        return complain(c, "%s: it holds no %s key", path, kind);
    }
    return RTSIM_OK;
}

static rtsim_status use_keys(rtsim_connection *c, const rtsim_options *options) {
    const char *own = given_or_set(options->key, "RTSIM_KEY");
    const char *robot = given_or_set(options->robot_key, "RTSIM_ROBOT_KEY");
    if (own == NULL && robot == NULL) return RTSIM_OK;
    if (own == NULL || robot == NULL) return complain(c, "one's own key and the robot's go together");
    c->has_keys = true;
    bool failed = use_key(c, ZMQ_CURVE_SECRETKEY, own, "secret") ||
                  use_key(c, ZMQ_CURVE_PUBLICKEY, own, "public") ||
                  use_key(c, ZMQ_CURVE_SERVERKEY, robot, "public");
    return failed ? RTSIM_ERROR : RTSIM_OK;
}

static int set_option(void *socket, int option, int value) {
    return zmq_setsockopt(socket, option, &value, sizeof value);
}

static rtsim_status open_socket(rtsim_connection *c, const rtsim_options *options, const char *endpoint) {
    const int events = ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                       ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL;
    const bool ipv6 = strchr(endpoint, '[') != NULL || strstr(endpoint, "::") != NULL;
    c->context = zmq_ctx_new();
    c->socket = zmq_socket(c->context, ZMQ_DEALER);
    c->events = zmq_socket(c->context, ZMQ_PAIR);
    if (c->socket == NULL || c->events == NULL || set_option(c->socket, ZMQ_RCVTIMEO, POLL_MS) ||
        set_option(c->socket, ZMQ_SNDHWM, QUEUED_PACKETS) || set_option(c->socket, ZMQ_RECONNECT_IVL, 20) ||
        set_option(c->socket, ZMQ_HANDSHAKE_IVL, 0) || set_option(c->events, ZMQ_RCVHWM, 0) ||
        set_option(c->socket, ZMQ_IPV6, ipv6) || zmq_socket_monitor(c->socket, "inproc://events", events) ||
        zmq_connect(c->events, "inproc://events")) {
        return complain(c, "cannot make a socket: %s", zmq_strerror(errno));
    }
    if (use_keys(c, options) != RTSIM_OK) return RTSIM_ERROR;
    if (zmq_connect(c->socket, endpoint) != 0) {
        return complain(c, "cannot connect to %s: %s", endpoint, zmq_strerror(errno));
    }
    return RTSIM_OK;
}

rtsim_status rtsim_connect(rtsim_connection **connection, const rtsim_options *options) {
    static const rtsim_options defaults;
    rtsim_connection *c = *connection = calloc(1, sizeof *c);
    if (c == NULL) return RTSIM_ERROR;
    if (options == NULL) options = &defaults;
    if (!(options->period >= 0 && options->timeout >= 0)) {
        return c->status = complain(c, "the period and the timeout must be zero or more");
    }
    if (options->name != NULL && strlen(options->name) > RTSIM_LONGEST_NAME) {
        return c->status = complain(c, "the name is longer than %d bytes", RTSIM_LONGEST_NAME);
    }
    const char *endpoint = given_or_set(options->endpoint, "RTSIM_ENDPOINT");
    if (endpoint == NULL) endpoint = "tcp://127.0.0.1:7450";
    snprintf(c->endpoint, sizeof c->endpoint, "%s", endpoint);
    c->stop = options->stop;
    c->highest_seq = c->handed_over_seq = -1;
    c->patience = options->timeout > 0 ? options->timeout : (double)INFINITY;
    c->hello_size = rtsim_write_hello(c->hello, options->name, options->period);
    if ((c->status = open_socket(c, options, endpoint)) != RTSIM_OK) return c->status;

    rtsim_resume(c); /* ZeroMQ keeps the hello until there is a robot */
    while (!c->welcomed && c->status == RTSIM_OK) receive(c, NULL, 0);
    if (options->timeout == 0) c->patience = SILENCE_SECONDS;
    c->handed_over_at = now();
    return c->status;
}

const rtsim_robot *rtsim_describe(const rtsim_connection *c) { return &c->robot; }

int rtsim_find(const rtsim_names *names, const char *name) {
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->names[i], name) == 0) return (int)i;
    }
    return -1;
}

const char *rtsim_error(const rtsim_connection *c) { return c == NULL ? "out of memory" : c->error; }

const char *rtsim_rejection(rtsim_connection *c) {
    bool had = c->has_rejection;
    c->has_rejection = false;
    return had ? c->rejection : NULL;
}

static void leave(rtsim_connection *c, const char *error) {
    if (c == NULL) return;
    if (c->socket != NULL) {
        bool listening = c->welcomed && !c->robot_left;
        if (listening) send_out(c, rtsim_write_bye(c->out[c->next_out], error));
        set_option(c->socket, ZMQ_LINGER, listening ? BYE_LINGER_MS : 0);
        zmq_socket_monitor(c->socket, NULL, 0);
        zmq_close(c->socket);
    }
    if (c->events != NULL) zmq_close(c->events);
    while (c->context != NULL && zmq_ctx_term(c->context) != 0 && errno == EINTR) continue;
    free(c);
}

void rtsim_close(rtsim_connection *c) { leave(c, c != NULL && c->error[0] ? c->error : NULL); }

void rtsim_abort(rtsim_connection *c, const char *why) { leave(c, why != NULL && *why ? why : "aborted"); }
