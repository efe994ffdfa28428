/* Trot the built-in quadruped: trot [--speed M_PER_S] [--turn RAD_PER_S] [--endpoint E]
 *
 * Diagonal pairs of feet take turns on a fixed clock. The IMU holds the course, and the remote's sticks
 * add to the speed and the turn. It compiles as C and as C++.
 */
#define _XOPEN_SOURCE 700

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rtsim.h"

enum { LEGS = 4 };
static const char *const LEG_NAMES[LEGS] = {"FL", "FR", "RL", "RR"};
static const char *const JOINT_NAMES[3] = {"hip", "thigh", "calf"};
static const double HIP_X[LEGS] = {0.2, 0.2, -0.2, -0.2}, HIP_Y[LEGS] = {0.13, -0.13, 0.13, -0.13};
static const double PHASE[LEGS] = {0.0, 0.5, 0.5, 0.0};
static const double SEGMENT = 0.22, HEIGHT = 0.3065, WEIGHT = 14.8 * 9.81; /* m, m, N */

static const double PERIOD = 0.004, CYCLE = 0.36, FOOT_LIFT = 0.06;
static const double KP = 90.0, KD = 2.0;
static const double FASTEST = 0.6, SHARPEST = 0.8, DEFAULT_SPEED = 0.3, DEAD_ZONE = 0.05;
static const double ACCELERATION = 0.8, HEADING_GAIN = 3.0, MAX_HEADING_ERROR = 0.3;
static const double GENTLE_SPEED = 0.5, FALLEN_TILT = 0.8;

typedef struct {
    int joints[LEGS][3], forward_axis, turn_axis;
    double wanted_speed, wanted_turn;
    double start_pose[RTSIM_MOST_NAMES], start_time, approach, time;
    double speed, stepping, heading; /* `stepping` fades from 0, standing, to 1 */
    bool fallen;
    double tau[RTSIM_MOST_NAMES], q[RTSIM_MOST_NAMES], dq[RTSIM_MOST_NAMES];
    double kp[RTSIM_MOST_NAMES], kd[RTSIM_MOST_NAMES];
} Trot;

static volatile sig_atomic_t interrupted;

static void on_signal(int number) { interrupted = number; }

static double clamp(double value, double most) { return fmin(fmax(value, -most), most); }

static double smooth(double s) { return s >= 1 ? 1 : s * s * (3 - 2 * s); }

static double yaw_of(const rtsim_imu *imu) {
    const double *o = imu->orientation;
    return atan2(2 * (o[0] * o[3] + o[1] * o[2]), 1 - 2 * (o[2] * o[2] + o[3] * o[3]));
}

static double stick(const rtsim_sensors *sensors, int axis) {
    return axis >= 0 && fabs(sensors->axes[axis]) > DEAD_ZONE ? sensors->axes[axis] : 0;
}

/* The angles that put a foot there, from its hip. */
static void leg_angles(double x, double y, double z, double angles[3]) {
    double below = hypot(y, z), bend = acos(fmin(hypot(x, below) / (2 * SEGMENT), 0.98));
    angles[0] = atan2(y, -z);
    angles[1] = bend - atan2(x, below);
    angles[2] = -2 * bend;
}

/* Where a leg's joints belong at this time of the gait. Returns whether its foot stands. */
static bool plan_leg(const Trot *trot, int leg, double time, double turn, double angles[3]) {
    double phase = fmod(time / CYCLE + PHASE[leg], 1.0), s = fmod(2 * phase, 1.0);
    bool stands = phase < 0.5;
    double ahead = (stands ? 0.5 - s : smooth(s) - 0.5) * CYCLE / 2 * trot->stepping;
    double lift = stands ? 0 : trot->stepping * FOOT_LIFT * pow(sin(M_PI * s), 2);
    leg_angles(ahead * (trot->speed - turn * HIP_Y[leg]), ahead * turn * HIP_X[leg], lift - HEIGHT, angles);
    return stands;
}

static void start(Trot *trot, const rtsim_robot *robot, const rtsim_sensors *sensors) {
    double standing[3], furthest = 0;
    leg_angles(0, 0, -HEIGHT, standing);
    for (int i = 0; i < 3 * LEGS; i++) {
        furthest = fmax(furthest, fabs(sensors->q[trot->joints[i / 3][i % 3]] - standing[i % 3]));
    }
    for (size_t joint = 0; joint < robot->joints.count; joint++) {
        trot->q[joint] = trot->start_pose[joint] = sensors->q[joint];
        trot->kp[joint] = KP;
        trot->kd[joint] = KD;
    }
    trot->start_time = sensors->time;
    trot->approach = furthest / GENTLE_SPEED + PERIOD;
    trot->heading = yaw_of(&sensors->imu[0]);
    trot->time = trot->speed = trot->stepping = 0;
    trot->fallen = false;
}

/* Move the speed towards what is wanted, and return the turning rate that holds the course. */
static double steer(Trot *trot, const rtsim_sensors *sensors, double elapsed) {
    double ready = trot->time >= trot->approach;
    double speed = ready * clamp(trot->wanted_speed + FASTEST * stick(sensors, trot->forward_axis), FASTEST);
    double turn = ready * clamp(trot->wanted_turn - SHARPEST * stick(sensors, trot->turn_axis), SHARPEST);
    trot->speed += clamp(speed - trot->speed, ACCELERATION * elapsed);
    bool moving = turn != 0 || speed != 0 || trot->speed != 0;
    trot->stepping += clamp(moving - trot->stepping, elapsed / CYCLE);
    double yaw = yaw_of(&sensors->imu[0]);
    double error =
        moving * clamp(remainder(trot->heading + turn * elapsed - yaw, 2 * M_PI), MAX_HEADING_ERROR);
    trot->heading = yaw + error;
    return turn + HEADING_GAIN * error;
}

static rtsim_command step(Trot *trot, const rtsim_sensors *sensors) {
    const double *o = sensors->imu[0].orientation;
    trot->fallen |= 1 - 2 * (o[1] * o[1] + o[2] * o[2]) < cos(FALLEN_TILT);
    rtsim_command damping = {NULL, NULL, NULL, NULL, trot->kd};
    if (trot->fallen) return damping;

    double time = sensors->time - trot->start_time, elapsed = time - trot->time;
    trot->time = time;
    double turn = steer(trot, sensors, elapsed), done = smooth(time / trot->approach);
    for (int leg = 0; leg < LEGS; leg++) {
        double now[3], next[3];
        bool stands = plan_leg(trot, leg, time, turn, now);
        plan_leg(trot, leg, time + PERIOD, turn, next);
        /* The torques that press the foot down with its share of the weight. */
        double load = WEIGHT / 4 * (stands ? 1 + trot->stepping : 1 - trot->stepping);
        double shin = SEGMENT * sin(now[1] + now[2]), thigh = SEGMENT * sin(now[1]);
        double torques[3] = {-load * HEIGHT * sin(now[0]), -load * (thigh + shin), -load * shin};
        for (int i = 0; i < 3; i++) {
            int joint = trot->joints[leg][i];
            trot->q[joint] = trot->start_pose[joint] + done * (now[i] - trot->start_pose[joint]);
            trot->dq[joint] = (next[i] - now[i]) / PERIOD;
            trot->tau[joint] = done * torques[i];
        }
    }
    rtsim_command command = {trot->tau, trot->q, trot->dq, trot->kp, trot->kd};
    return command;
}

static bool find_parts(Trot *trot, const rtsim_robot *robot) {
    for (int i = 0; i < 3 * LEGS; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s_%s_joint", LEG_NAMES[i / 3], JOINT_NAMES[i % 3]);
        if ((trot->joints[i / 3][i % 3] = rtsim_find(&robot->joints, name)) < 0) {
            fprintf(stderr, "trot: %s has no joint named %s\n", robot->name, name);
            return false;
        }
    }
    trot->forward_axis = rtsim_find(&robot->axes, "ly");
    trot->turn_axis = rtsim_find(&robot->axes, "rx");
    if (isnan(trot->wanted_speed)) trot->wanted_speed = trot->forward_axis < 0 ? DEFAULT_SPEED : 0;
    if (robot->imus.count == 0) fprintf(stderr, "trot: %s has no IMU\n", robot->name);
    return robot->imus.count > 0;
}

static rtsim_status drive(Trot *trot, rtsim_connection *connection) {
    static rtsim_sensors sensors;
    rtsim_status status;
    int64_t episode = -1;
    bool was_latched = false, warned = false;
    while ((status = rtsim_read(connection, &sensors)) == RTSIM_OK) {
        if (was_latched && !sensors.latched) { /* the operator has re-armed */
            if (rtsim_describe(connection)->simulated)
                rtsim_resume(connection);
            else
                fprintf(stderr, "trot: the robot is armed; restart trot to move it\n");
        }
        was_latched = sensors.latched;
        /* A robot that is not active is not following, so take it afresh as it is. */
        if (sensors.mode != RTSIM_ACTIVE || sensors.episode != episode) {
            start(trot, rtsim_describe(connection), &sensors);
        }
        episode = sensors.episode;
        rtsim_command command = step(trot, &sensors);
        if ((status = rtsim_send(connection, &command)) != RTSIM_OK) break;
        const char *rejection = rtsim_rejection(connection);
        if (rejection != NULL && !warned) fprintf(stderr, "trot: a command was rejected: %s\n", rejection);
        warned |= rejection != NULL;
    }
    return status;
}

static bool parse_number(const char *text, double most, double *value) {
    char *end;
    *value = strtod(text, &end);
    return end != text && *end == '\0' && fabs(*value) <= most;
}

static bool parse_arguments(int count, char **words, Trot *trot, rtsim_options *options) {
    bool valid = count % 2 == 1;
    trot->wanted_speed = NAN;
    for (int i = 1; valid && i < count; i += 2) {
        if (strcmp(words[i], "--endpoint") == 0)
            options->endpoint = words[i + 1];
        else if (strcmp(words[i], "--speed") == 0)
            valid = parse_number(words[i + 1], FASTEST, &trot->wanted_speed);
        else
            valid =
                strcmp(words[i], "--turn") == 0 && parse_number(words[i + 1], SHARPEST, &trot->wanted_turn);
    }
    if (!valid) {
        fprintf(stderr, "usage: trot [--speed M_PER_S] [--turn RAD_PER_S] [--endpoint E]\n");
        fprintf(stderr, "The speed is at most %g either way, and the turn %g.\n", FASTEST, SHARPEST);
    }
    return valid;
}

int main(int count, char **words) {
    static Trot trot;
    static rtsim_options options;
    options.name = "trot";
    options.period = PERIOD;
    options.stop = &interrupted;
    if (!parse_arguments(count, words, &trot, &options)) return 2;
    static struct sigaction action;
    action.sa_handler = on_signal;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);

    rtsim_connection *connection;
    rtsim_status status = rtsim_connect(&connection, &options);
    int exit_status = status == RTSIM_END ? 0 : 2;
    if (status == RTSIM_OK && find_parts(&trot, rtsim_describe(connection))) {
        status = drive(&trot, connection);
        exit_status = status == RTSIM_ERROR;
    }
    if (status == RTSIM_ERROR) fprintf(stderr, "trot: %s\n", rtsim_error(connection));
    rtsim_close(connection);
    return exit_status;
}
