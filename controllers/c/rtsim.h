/* The controller's side of rtsim's packets, for C and C++. docs/c-client.md describes it.
 *
 * Only rtsim_connect allocates. A connection belongs to one thread at a time.
 */
#ifndef RTSIM_H
#define RTSIM_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    RTSIM_MOST_NAMES = 128, /* of each kind: joints, IMUs, force sensors, axes and buttons */
    RTSIM_TEXT = 512,       /* bytes of a message */
};

typedef enum {
    RTSIM_OK,
    RTSIM_END,   /* the robot said bye, or the `stop` flag is set */
    RTSIM_ERROR, /* rtsim_error says why */
    RTSIM_AGAIN  /* from rtsim_try_read alone: there is no new packet yet */
} rtsim_status;

typedef enum { RTSIM_WAITING, RTSIM_ACTIVE, RTSIM_SAFE } rtsim_mode;

/* Zero or NULL chooses the default. */
typedef struct {
    const char *endpoint;  /* $RTSIM_ENDPOINT, else tcp://127.0.0.1:7450 */
    const char *name;      /* none */
    double period;         /* seconds between sensor packets: every tick */
    double timeout;        /* seconds of silence: no limit before the first answer, then 5 */
    const char *key;       /* the file of one's own secret key: $RTSIM_KEY */
    const char *robot_key; /* the file of the robot's public key: $RTSIM_ROBOT_KEY */
    /* Set it, as from a signal handler, to end any wait within 0.1 s. */
    const volatile sig_atomic_t *stop;
    const char *transport; /* "zmq" or "memory": $RTSIM_TRANSPORT, else "zmq" */
} rtsim_options;

typedef struct {
    size_t count;
    const char *names[RTSIM_MOST_NAMES];
} rtsim_names;

typedef struct {
    const char *name, *kind; /* the kind is its table in a scene, such as "imu" */
    size_t first, size;      /* its place among the values of all sensors */
} rtsim_sensor;

typedef struct {
    const char *name;
    bool simulated;
    double dt, period;
    rtsim_names joints, imus, force_sensors, axes, buttons;
    double lower[RTSIM_MOST_NAMES], upper[RTSIM_MOST_NAMES], effort[RTSIM_MOST_NAMES];
    size_t sensor_count;
    const rtsim_sensor *sensors; /* of every kind */
    const char *transport;       /* the one in use: "memory" falls back to "zmq" where it cannot be had */
} rtsim_robot;

typedef struct {
    double orientation[4]; /* w x y z */
    double gyro[3], accel[3];
} rtsim_imu;

typedef struct {
    double force[3], torque[3];
} rtsim_wrench;

typedef struct {
    int64_t seq, episode, ack;
    double time;
    rtsim_mode mode;
    char reason[64];
    bool latched; /* in a safe mode that holds until an operator re-arms */
    uint64_t buttons;
    double q[RTSIM_MOST_NAMES], dq[RTSIM_MOST_NAMES], tau[RTSIM_MOST_NAMES], axes[RTSIM_MOST_NAMES];
    rtsim_imu imu[RTSIM_MOST_NAMES];
    rtsim_wrench wrench[RTSIM_MOST_NAMES];
} rtsim_sensors;

/* Each has a number for each joint, or is NULL for zeros. */
typedef struct {
    const double *tau, *q, *dq, *kp, *kd;
} rtsim_command;

typedef struct rtsim_connection rtsim_connection;

/* Say hello, and wait for the robot's answer. Whatever the status, pass `*connection` to rtsim_close. */
rtsim_status rtsim_connect(rtsim_connection **connection, const rtsim_options *options);

/* Valid until rtsim_close. */
const rtsim_robot *rtsim_describe(const rtsim_connection *connection);

/* The place of a name in a list, or -1. */
int rtsim_find(const rtsim_names *names, const char *name);

/* Wait for the newest sensor packet, however long the caller has been away. */
rtsim_status rtsim_read(rtsim_connection *connection, rtsim_sensors *sensors);

/* Give the newest sensor packet that has arrived, or else RTSIM_AGAIN. It never waits. */
rtsim_status rtsim_try_read(rtsim_connection *connection, rtsim_sensors *sensors);

/* A descriptor for poll, select or epoll. Call rtsim_try_read whenever it is readable, which it also is ten
   times a second so that a silent robot is noticed. Do not read or close it. It is -1 on an error, and on
   other systems than Linux. */
int rtsim_descriptor(rtsim_connection *connection);

/* Copy the named sensor's values from the packet last read. It is an error unless it has `count` of them. */
rtsim_status rtsim_reading(rtsim_connection *connection, const char *name, double *values, size_t count);

/* Answer the packet last read. A NaN, an infinity, a negative gain or kp without q sends nothing. */
rtsim_status rtsim_send(rtsim_connection *connection, const rtsim_command *command);

/* Say hello again, so that the next command can end safe mode. */
void rtsim_resume(rtsim_connection *connection);

/* Why the last call gave RTSIM_ERROR. */
const char *rtsim_error(const rtsim_connection *connection);

/* Why the robot last rejected a command, or NULL if it has rejected none since the last call. */
const char *rtsim_rejection(rtsim_connection *connection);

/* Say bye, which puts the robot in safe mode, and free the connection. If a call since the last good
   send gave RTSIM_ERROR, it is as rtsim_abort with that error. */
void rtsim_close(rtsim_connection *connection);

/* Close, and tell the robot that the controller has failed, which fails the run. */
void rtsim_abort(rtsim_connection *connection, const char *why);

#ifdef __cplusplus
}
#endif

#endif
