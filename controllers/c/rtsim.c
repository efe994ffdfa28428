#define _POSIX_C_SOURCE 200809L

#include "rtsim.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "mailbox.h"
#include "packets.h"
#include "poller.h"

enum {
    POLL_MS = 100,
    POLLS_BETWEEN_PINGS = 5,
    BYE_LINGER_MS = 500,
    LONG_BACKLOG = 100,
    FULL_BACKLOG = 400, /* libzmq may stop taking in packets once 500 are unread */
    MAX_DRAINED = 10000,
    CUTS_TO_BLAME_KEYS = 3,
    KEY_LENGTH = 40,
    /* libzmq sends from our own buffers, or it would allocate for each packet. There are more of them than
     * it can hold, in its queue and in its encoder, so the one being written is never in its hands. */
    QUEUED_PACKETS = 32,
    OUT_BUFFERS = QUEUED_PACKETS + 4,
};
static const double POLL_SECONDS = POLL_MS / 1000.0, SILENCE_SECONDS = 5.0, LONG_GAP_SECONDS = 0.1;

struct rtsim_connection {
    void *context, *socket, *events;
    const volatile sig_atomic_t *stop;
    double patience, handed_over_at, quiet_since, ping_due;
    rtsim_status status; /* once it is not RTSIM_OK, the connection is over */
    bool welcomed, has_keys, has_newest, has_rejection, robot_left;
    int silent_polls, cuts, next_out;
    int64_t highest_seq, handed_over_seq, pings, pong_id, pong_seq;
    int64_t catch_up_ping; /* the first ping since the client fell behind, or 0 */
    uint64_t welcomes;
    size_t hello_size, readings;
    rtsim_robot robot;
    rtsim_frame newest;
    double *handed_over_values;
    rtsim_mailbox box;
    rtsim_poller poller;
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

/* The queue fills only when the robot has stopped reading, which the next read reports. */
static bool send_out(rtsim_connection *c, size_t size) {
    int sent;
    do sent = zmq_send_const(c->socket, c->out[c->next_out], size, ZMQ_DONTWAIT);
    while (sent < 0 && errno == EINTR);
    if (sent >= 0) c->next_out = (c->next_out + 1) % OUT_BUFFERS;
    return sent >= 0;
}

static void ping(rtsim_connection *c) { send_out(c, rtsim_write_ping(c->out[c->next_out], ++c->pings)); }

static bool has_memory(const rtsim_connection *c) { return c->box.words != NULL; }

static bool is_polled(const rtsim_connection *c) { return c->poller.descriptor >= 0; }

static void drop_memory(rtsim_connection *c) {
    if (c->box.bell >= 0) rtsim_poller_forget(&c->poller, c->box.bell);
    rtsim_mailbox_close(&c->box, 0);
}

/* libzmq's descriptor signals only a change, and any call on the socket may use that signal up. */
static void refresh_descriptor(rtsim_connection *c) {
    if (!is_polled(c)) return;
    int events = 0;
    zmq_getsockopt(c->socket, ZMQ_EVENTS, &events, &(size_t){sizeof events});
    if (c->status != RTSIM_OK || events & ZMQ_POLLIN || (has_memory(c) && rtsim_mailbox_has_frame(&c->box))) {
        rtsim_poller_raise(&c->poller);
    }
}

void rtsim_resume(rtsim_connection *c) {
    memcpy(c->out[c->next_out], c->hello, c->hello_size);
    if (send_out(c, c->hello_size)) c->box.hellos_sent++;
    refresh_descriptor(c);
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
    if (++c->silent_polls * POLL_SECONDS >= c->patience && c->status == RTSIM_OK) {
        lose_robot(c, "does not answer");
    } else if (c->welcomed && c->silent_polls % POLLS_BETWEEN_PINGS == 0) {
        ping(c); /* a slow or lockstep robot is silent but alive */
    }
}

static void take_memory(rtsim_connection *c) {
    const char *problem = rtsim_mailbox_accept(&c->box, c->readings, c->robot.joints.count);
    if (problem == NULL) return;
    c->status = complain(c, "the shared memory of the robot at %s cannot be used: %s", c->endpoint, problem);
    drop_memory(c);
}

static void on_first_welcome(rtsim_connection *c, rtsim_packet packet) {
    int64_t protocol;
    if (!rtsim_packet_integer(packet, "protocol", &protocol) || protocol != RTSIM_PROTOCOL) {
        lose_robot(c, "speaks another protocol");
    } else if (!rtsim_packet_robot(packet, &c->robot, c->strings)) {
        lose_robot(c, "sent a description that is malformed, or past RTSIM_MOST_NAMES");
    } else {
        c->welcomed = true;
        c->readings = rtsim_all_readings(&c->robot);
        c->newest.values = calloc(c->readings + 1, sizeof(double));
        c->handed_over_values = calloc(c->readings + 1, sizeof(double));
        if (c->newest.values == NULL || c->handed_over_values == NULL) {
            c->status = complain(c, "out of memory");
        } else if (rtsim_packet_says(packet, "transport", "memory")) {
            take_memory(c);
        }
        rtsim_mailbox_stop_listening(&c->box);
    }
}

static void on_welcome(rtsim_connection *c, rtsim_packet packet) {
    if (!c->welcomed) on_first_welcome(c, packet);
    if (!rtsim_packet_says(packet, "transport", "memory")) drop_memory(c);
    c->robot.transport = has_memory(c) ? "memory" : "zmq";
    /* A hello may have been said twice before the first answer. */
    if (++c->welcomes > c->box.hellos_sent) c->box.hellos_sent = c->welcomes;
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

static void on_sensors(rtsim_connection *c, rtsim_packet packet) {
    int64_t seq;
    if (rtsim_packet_integer(packet, "seq", &seq) && seq < c->highest_seq) return; /* it was overtaken */
    if (!rtsim_packet_sensors(packet, &c->robot, &c->newest, c->readings)) {
        lose_robot(c, "sent a sensor packet that does not fit its description");
        return;
    }
    c->has_newest = true;
    c->highest_seq = c->newest.seq;
}

static bool goes_on(rtsim_connection *c) {
    if (c->status == RTSIM_OK && c->stop != NULL && *c->stop) c->status = RTSIM_END;
    return c->status == RTSIM_OK;
}

/* Take in one packet, and return whether there was one. Without ZMQ_DONTWAIT, wait for one poll's time. */
static bool receive(rtsim_connection *c, int flags) {
    if (!goes_on(c)) return false;
    int size = zmq_recv(c->socket, c->in, sizeof c->in, flags);
    if (size < 0) {
        if (errno != EAGAIN && errno != EINTR)
            lose_robot(c, "cannot be read");
        else if (errno == EAGAIN && flags == 0)
            on_silence(c);
        return false;
    }
    c->silent_polls = 0;
    if (has_memory(c)) c->box.packets_read++;
    rtsim_packet packet;
    if (size > RTSIM_IN_BYTES || !rtsim_packet_open(&packet, c->in, (size_t)size)) {
        lose_robot(c, "sent a packet that is malformed or too large");
    } else if (rtsim_packet_says(packet, "type", "sensor")) {
        if (c->welcomed) on_sensors(c, packet);
    } else if (rtsim_packet_says(packet, "type", "pong")) {
        rtsim_packet_integer(packet, "id", &c->pong_id);
        rtsim_packet_integer(packet, "seq", &c->pong_seq);
    } else if (rtsim_packet_says(packet, "type", "robot")) {
        on_welcome(c, packet);
    } else if (rtsim_packet_says(packet, "type", "error")) {
        on_refusal(c, packet);
    } else if (rtsim_packet_says(packet, "type", "bye")) {
        c->status = RTSIM_END;
        c->robot_left = true;
        drop_memory(c);
    }
    return true;
}

static int drain(rtsim_connection *c) {
    int count = 0;
    while (count < MAX_DRAINED && receive(c, ZMQ_DONTWAIT)) count++;
    return count;
}

/* After a hang-up ZeroMQ tells why, or else the next silence counts as a lost connection. */
static void drain_bell(rtsim_connection *c) {
    if (!has_memory(c) || rtsim_mailbox_drain(&c->box)) return;
    drop_memory(c);
    c->robot_left = true;
}

/* Take in all that has arrived, and return the number of packets and frames. */
static int take_in(rtsim_connection *c) {
    int count = !has_memory(c) || is_polled(c) || rtsim_mailbox_packet_due(&c->box) ? drain(c) : 0;
    if (goes_on(c) && has_memory(c) && rtsim_mailbox_has_frame(&c->box)) {
        c->has_newest =
            rtsim_mailbox_read(&c->box, &c->newest, c->readings) && c->newest.seq >= c->highest_seq;
        if (c->has_newest) c->highest_seq = c->newest.seq;
        c->silent_polls = 0;
        count++;
    }
    return count;
}

static void sleep_on_bell(rtsim_connection *c) {
    zmq_pollitem_t items[] = {{.fd = c->box.bell, .events = ZMQ_POLLIN},
                              {.socket = c->socket, .events = ZMQ_POLLIN}};
    rtsim_mailbox_want_rings(&c->box, true);
    int ready = 1;
    if (!rtsim_mailbox_has_frame(&c->box)) {
        ready = zmq_poll(items, rtsim_mailbox_packet_due(&c->box) ? 2 : 1, POLL_MS);
    }
    if (!is_polled(c)) rtsim_mailbox_want_rings(&c->box, false);
    if (items[0].revents) drain_bell(c);
    if (ready == 0 && drain(c) == 0 && c->status == RTSIM_OK) on_silence(c);
}

/* Wait for something to arrive, or for one poll's time. Then as take_in. */
static int wait_and_take_in(rtsim_connection *c) {
    if (!has_memory(c)) return receive(c, 0) ? 1 + drain(c) : 0;
    int count = take_in(c);
    if (count > 0 || c->status != RTSIM_OK) return count;
    if (!rtsim_mailbox_spin(&c->box)) sleep_on_bell(c);
    return take_in(c);
}

/* An empty queue proves nothing after a pause, so the client reads on to the packet that the robot calls its
 * newest. A frame in shared memory may be the last of a robot that has died since. */
static void fall_behind(rtsim_connection *c) {
    if (c->catch_up_ping > 0) return;
    c->catch_up_ping = c->pings + 1;
    c->ping_due = 0;
}

static bool can_hand_over(rtsim_connection *c) {
    if (c->catch_up_ping > c->pong_id) {
        if (rtsim_now() >= c->ping_due) { /* a full buffer drops the pong too */
            ping(c);
            c->ping_due = rtsim_now() + POLL_SECONDS / 5;
        }
        return false;
    }
    return c->has_newest && (c->catch_up_ping == 0 || c->highest_seq >= c->pong_seq);
}

static void hand_over(rtsim_connection *c, rtsim_sensors *sensors) {
    rtsim_unpack_frame(&c->newest, &c->robot, sensors);
    double *spare = c->handed_over_values;
    c->handed_over_values = c->newest.values;
    c->newest.values = spare;
    c->has_newest = false;
    c->catch_up_ping = 0;
    c->handed_over_seq = c->highest_seq;
    c->handed_over_at = c->quiet_since = rtsim_now();
}

rtsim_status rtsim_read(rtsim_connection *c, rtsim_sensors *sensors) {
    while (c->status == RTSIM_OK) {
        int backlog = wait_and_take_in(c);
        bool was_away = rtsim_now() - c->handed_over_at > LONG_GAP_SECONDS + c->robot.period;
        if (c->has_newest && (backlog > LONG_BACKLOG || was_away)) fall_behind(c);
        if (c->status == RTSIM_OK && can_hand_over(c)) {
            hand_over(c, sensors);
            break;
        }
    }
    refresh_descriptor(c);
    return c->status;
}

/* Count one silent poll, if its time has passed. */
static void keep_time(rtsim_connection *c) {
    double now = rtsim_now();
    if (now - c->quiet_since < POLL_SECONDS) return;
    c->quiet_since = now - c->quiet_since < 2 * POLL_SECONDS ? c->quiet_since + POLL_SECONDS : now;
    if (drain(c) > 0 || c->status != RTSIM_OK) return;
    on_silence(c);
    drain_bell(c);
}

rtsim_status rtsim_try_read(rtsim_connection *c, rtsim_sensors *sensors) {
    if (is_polled(c)) {
        rtsim_poller_clear(&c->poller);
        bool had_memory = has_memory(c);
        drain_bell(c);
        if (had_memory && !has_memory(c)) c->quiet_since = rtsim_now(); /* a bye gets a poll's time to come */
    }
    int backlog = take_in(c);
    if (backlog > FULL_BACKLOG) {
        if (rtsim_now() > c->ping_due + LONG_GAP_SECONDS) c->catch_up_ping = 0; /* that pong is old too */
        fall_behind(c);
    }
    if (backlog > 0)
        c->quiet_since = rtsim_now();
    else if (c->status == RTSIM_OK)
        keep_time(c);
    bool found = c->status == RTSIM_OK && can_hand_over(c);
    if (found) hand_over(c, sensors);
    refresh_descriptor(c);
    return c->status == RTSIM_OK && !found ? RTSIM_AGAIN : c->status;
}

int rtsim_descriptor(rtsim_connection *c) {
    if (is_polled(c) || !c->welcomed) return c->poller.descriptor;
    int socket;
    if (zmq_getsockopt(c->socket, ZMQ_FD, &socket, &(size_t){sizeof socket}) != 0 ||
        !rtsim_poller_open(&c->poller, socket, c->box.bell, POLL_MS)) {
        complain(c, "cannot make a descriptor: %s", zmq_strerror(errno));
        return -1;
    }
    if (has_memory(c)) rtsim_mailbox_want_rings(&c->box, true);
    rtsim_poller_raise(&c->poller); /* a packet may be waiting already */
    return c->poller.descriptor;
}

rtsim_status rtsim_reading(rtsim_connection *c, const char *name, double *values, size_t count) {
    if (c->handed_over_seq < 0) return complain(c, "a reading is part of a sensor packet: read one first");
    for (size_t i = 0; i < c->robot.sensor_count; i++) {
        const rtsim_sensor *sensor = &c->robot.sensors[i];
        if (strcmp(sensor->name, name) != 0) continue;
        if (sensor->size != count)
            return complain(c, "%s has %zu values, not %zu", name, sensor->size, count);
        const double *all = c->handed_over_values + rtsim_fixed_readings(&c->robot);
        memcpy(values, all + sensor->first, count * sizeof *values);
        return RTSIM_OK;
    }
    return complain(c, "%s has no sensor named %s", c->robot.name, name);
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
    size_t joints = c->robot.joints.count;
    if (has_memory(c)) {
        rtsim_mailbox_write(&c->box, c->handed_over_seq, command, joints);
    } else {
        send_out(c, rtsim_write_command(c->out[c->next_out], c->handed_over_seq, command, joints));
        refresh_descriptor(c);
    }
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
    c->box.listener = c->box.bell = c->poller.descriptor = c->poller.timer = -1;
    c->highest_seq = c->handed_over_seq = -1;
    if (options == NULL) options = &defaults;
    if (!(options->period >= 0 && options->timeout >= 0)) {
        return c->status = complain(c, "the period and the timeout must be zero or more");
    }
    if (options->name != NULL && strlen(options->name) > RTSIM_LONGEST_NAME) {
        return c->status = complain(c, "the name is longer than %d bytes", RTSIM_LONGEST_NAME);
    }
    const char *transport = given_or_set(options->transport, "RTSIM_TRANSPORT");
    bool wants_memory = transport != NULL && strcmp(transport, "memory") == 0;
    if (transport != NULL && !wants_memory && strcmp(transport, "zmq") != 0) {
        return c->status = complain(c, "the transport must be zmq or memory, not %s", transport);
    }
    const char *token = wants_memory && rtsim_mailbox_listen(&c->box) ? c->box.token : NULL;
    const char *endpoint = given_or_set(options->endpoint, "RTSIM_ENDPOINT");
    if (endpoint == NULL) endpoint = "tcp://127.0.0.1:7450";
    snprintf(c->endpoint, sizeof c->endpoint, "%s", endpoint);
    c->stop = options->stop;
    c->patience = options->timeout > 0 ? options->timeout : (double)INFINITY;
    c->hello_size = rtsim_write_hello(c->hello, options->name, options->period, token);
    if ((c->status = open_socket(c, options, endpoint)) != RTSIM_OK) return c->status;

    rtsim_resume(c); /* ZeroMQ keeps the hello until there is a robot */
    while (!c->welcomed && c->status == RTSIM_OK) receive(c, 0);
    if (options->timeout == 0) c->patience = SILENCE_SECONDS;
    c->handed_over_at = c->quiet_since = rtsim_now();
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
    bool listening = c->welcomed && !c->robot_left;
    rtsim_poller_close(&c->poller);
    if (c->socket != NULL) {
        if (listening) send_out(c, rtsim_write_bye(c->out[c->next_out], error));
        set_option(c->socket, ZMQ_LINGER, listening ? BYE_LINGER_MS : 0);
        zmq_socket_monitor(c->socket, NULL, 0);
        zmq_close(c->socket);
    }
    if (c->events != NULL) zmq_close(c->events);
    while (c->context != NULL && zmq_ctx_term(c->context) != 0 && errno == EINTR) continue;
    rtsim_mailbox_close(&c->box, listening ? BYE_LINGER_MS / 1000.0 : 0); /* or it would overtake the bye */
    free((void *)c->robot.sensors);
    free(c->newest.values);
    free(c->handed_over_values);
    free(c);
}

void rtsim_close(rtsim_connection *c) { leave(c, c != NULL && c->error[0] ? c->error : NULL); }

void rtsim_abort(rtsim_connection *c, const char *why) { leave(c, why != NULL && *why ? why : "aborted"); }
