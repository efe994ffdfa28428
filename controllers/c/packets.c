#include "packets.h"

/* Compile msgpuck's definitions here: Debian's archive of them cannot go into a shared library. */
#define MP_SOURCE 1
#include <msgpuck.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays are copied as they lie in memory");
_Static_assert(sizeof(rtsim_imu) == 80 && sizeof(rtsim_wrench) == 48, "these have the packet's layout");

enum { NEVER_USED = 0xc1 }; /* the one byte that starts no msgpack item */

static bool is_text(const char *item, const char *text) {
    uint32_t length;
    if (item == NULL || mp_typeof(*item) != MP_STR) return false;
    const char *found = mp_decode_str(&item, &length);
    return length == strlen(text) && memcmp(found, text, length) == 0;
}

static const char *lookup(rtsim_packet packet, const char *key) {
    const char *item = packet.entries;
    for (uint32_t i = 0; i < packet.count; i++) {
        bool found = is_text(item, key);
        mp_next(&item);
        if (found) return item;
        mp_next(&item);
    }
    return NULL;
}

static const char *lookup_as(rtsim_packet packet, const char *key, enum mp_type type) {
    const char *item = lookup(packet, key);
    return item != NULL && mp_typeof(*item) == type ? item : NULL;
}

/* mp_check alone keeps its count of items in an int, which a container's header can overflow. */
static bool is_whole(const char *item, const char *end) {
    for (uint64_t pending = 1; pending > 0; pending--) {
        if (item >= end) return false;
        if (mp_typeof(*item) == MP_ARRAY) {
            if (mp_check_array(item, end) > 0) return false;
            pending += mp_decode_array(&item);
        } else if (mp_typeof(*item) == MP_MAP) {
            if (mp_check_map(item, end) > 0) return false;
            pending += 2 * (uint64_t)mp_decode_map(&item);
        } else if ((uint8_t)*item == NEVER_USED || mp_check(&item, end) != 0) {
            return false;
        }
    }
    return item == end;
}

bool rtsim_packet_open(rtsim_packet *packet, const char *data, size_t size) {
    if (!is_whole(data, data + size) || mp_typeof(*data) != MP_MAP) return false;
    packet->count = mp_decode_map(&data);
    packet->entries = data;
    return true;
}

bool rtsim_packet_says(rtsim_packet packet, const char *key, const char *text) {
    return is_text(lookup(packet, key), text);
}

bool rtsim_packet_flag(rtsim_packet packet, const char *key) {
    const char *item = lookup_as(packet, key, MP_BOOL);
    return item != NULL && mp_decode_bool(&item);
}

bool rtsim_packet_integer(rtsim_packet packet, const char *key, int64_t *value) {
    const char *item = lookup(packet, key);
    if (item == NULL || (mp_typeof(*item) != MP_UINT && mp_typeof(*item) != MP_INT)) return false;
    *value = mp_typeof(*item) == MP_UINT ? (int64_t)mp_decode_uint(&item) : mp_decode_int(&item);
    return true;
}

bool rtsim_packet_text(rtsim_packet packet, const char *key, char *text, size_t capacity) {
    const char *item = lookup_as(packet, key, MP_STR);
    uint32_t length = 0;
    const char *found = item == NULL ? "" : mp_decode_str(&item, &length);
    size_t kept = length < capacity ? length : capacity - 1;
    memcpy(text, found, kept);
    text[kept] = '\0';
    return item != NULL;
}

static bool read_number(rtsim_packet packet, const char *key, double *value) {
    const char *item = lookup_as(packet, key, MP_DOUBLE);
    if (item != NULL) *value = mp_decode_double(&item);
    return item != NULL;
}

static bool read_array(rtsim_packet packet, const char *key, void *values, size_t bytes) {
    const char *item = lookup_as(packet, key, MP_BIN);
    uint32_t length;
    if (item == NULL) return false;
    const char *found = mp_decode_bin(&item, &length);
    if (length == bytes) memcpy(values, found, bytes);
    return length == bytes;
}

/* A string's header takes at least the byte that its terminator does, so the copies fit the packet's size. */
static const char *copy_string(const char **item, char **strings) {
    uint32_t length;
    if (*item == NULL || mp_typeof(**item) != MP_STR) return NULL;
    const char *found = mp_decode_str(item, &length);
    char *copy = memcpy(*strings, found, length);
    copy[length] = '\0';
    *strings += length + 1;
    return copy;
}

static bool read_names(rtsim_packet packet, const char *key, rtsim_names *names, char **strings) {
    const char *item = lookup_as(packet, key, MP_ARRAY);
    if (item == NULL || (names->count = mp_decode_array(&item)) > RTSIM_MOST_NAMES) return false;
    for (size_t i = 0; i < names->count; i++) {
        if ((names->names[i] = copy_string(&item, strings)) == NULL) return false;
    }
    return true;
}

static bool read_size(rtsim_packet packet, const char *key, size_t *size) {
    int64_t value;
    if (!rtsim_packet_integer(packet, key, &value) || value < 0 || value > RTSIM_IN_BYTES) return false;
    *size = (size_t)value;
    return true;
}

static bool read_sensor(const char *item, rtsim_sensor *sensor, char **strings) {
    if (mp_typeof(*item) != MP_MAP) return false;
    uint32_t count = mp_decode_map(&item);
    rtsim_packet entry = {item, count};
    const char *name = lookup(entry, "name"), *kind = lookup(entry, "kind");
    return (sensor->name = copy_string(&name, strings)) && (sensor->kind = copy_string(&kind, strings)) &&
           read_size(entry, "first", &sensor->first) && read_size(entry, "size", &sensor->size);
}

static bool read_sensor_table(rtsim_packet packet, rtsim_robot *robot, char **strings) {
    const char *item = lookup(packet, "sensors");
    if (item == NULL) return true;
    if (mp_typeof(*item) != MP_ARRAY) return false;
    uint32_t count = mp_decode_array(&item);
    rtsim_sensor *table = calloc((size_t)count + 1, sizeof *table);
    if ((robot->sensors = table) == NULL) return false;
    for (; robot->sensor_count < count; robot->sensor_count++, mp_next(&item)) {
        if (!read_sensor(item, &table[robot->sensor_count], strings)) return false;
    }
    return true;
}

bool rtsim_packet_robot(rtsim_packet packet, rtsim_robot *robot, char *strings) {
    const char *name = lookup(packet, "name");
    robot->name = copy_string(&name, &strings);
    robot->simulated = rtsim_packet_flag(packet, "simulated");
    if (robot->name == NULL || !read_names(packet, "joints", &robot->joints, &strings)) return false;
    size_t bytes = robot->joints.count * sizeof(double);
    return read_number(packet, "dt", &robot->dt) && read_number(packet, "period", &robot->period) &&
           read_names(packet, "imus", &robot->imus, &strings) &&
           read_names(packet, "force_sensors", &robot->force_sensors, &strings) &&
           read_names(packet, "axes", &robot->axes, &strings) &&
           read_names(packet, "buttons", &robot->buttons, &strings) &&
           read_sensor_table(packet, robot, &strings) && read_array(packet, "lower", robot->lower, bytes) &&
           read_array(packet, "upper", robot->upper, bytes) &&
           read_array(packet, "effort", robot->effort, bytes);
}

enum { FIXED_ARRAYS = 6 };

/* The number of values in q, dq, tau, imu, wrench or axes. */
static size_t fixed_size(const rtsim_robot *robot, int array) {
    size_t joints = robot->joints.count,
           sizes[FIXED_ARRAYS] = {
               joints,           joints, joints, 10 * robot->imus.count, 6 * robot->force_sensors.count,
               robot->axes.count};
    return sizes[array];
}

size_t rtsim_fixed_readings(const rtsim_robot *robot) {
    size_t count = 0;
    for (int array = 0; array < FIXED_ARRAYS; array++) count += fixed_size(robot, array);
    return count;
}

size_t rtsim_all_readings(const rtsim_robot *robot) {
    size_t count = 0;
    for (size_t i = 0; i < robot->sensor_count; i++) {
        size_t end = robot->sensors[i].first + robot->sensors[i].size;
        if (end > count) count = end;
    }
    return rtsim_fixed_readings(robot) + count;
}

void rtsim_unpack_frame(const rtsim_frame *frame, const rtsim_robot *robot, rtsim_sensors *sensors) {
    sensors->seq = frame->seq;
    sensors->episode = frame->episode;
    sensors->ack = frame->ack;
    sensors->time = frame->time;
    sensors->mode = frame->mode;
    sensors->latched = frame->latched;
    sensors->buttons = frame->buttons;
    memcpy(sensors->reason, frame->reason, sizeof sensors->reason);
    void *arrays[] = {sensors->q, sensors->dq, sensors->tau, sensors->imu, sensors->wrench, sensors->axes};
    const double *values = frame->values;
    for (int array = 0; array < FIXED_ARRAYS; values += fixed_size(robot, array++)) {
        memcpy(arrays[array], values, fixed_size(robot, array) * sizeof(double));
    }
}

static bool read_values(rtsim_packet packet, const rtsim_robot *robot, double *values, size_t readings) {
    static const char *const keys[] = {"q", "dq", "tau", "imu", "wrench", "axes"};
    const double *end = values + readings;
    for (int array = 0; array < FIXED_ARRAYS; values += fixed_size(robot, array++)) {
        if (!read_array(packet, keys[array], values, fixed_size(robot, array) * sizeof(double))) return false;
    }
    return values == end || read_array(packet, "sensors", values, (size_t)(end - values) * sizeof(double));
}

bool rtsim_packet_sensors(rtsim_packet packet, const rtsim_robot *robot, rtsim_frame *frame,
                          size_t readings) {
    int64_t buttons;
    if (!rtsim_packet_integer(packet, "buttons", &buttons)) return false;
    frame->buttons = (uint64_t)buttons;
    frame->latched = rtsim_packet_flag(packet, "latched");
    frame->mode = rtsim_packet_says(packet, "mode", "active")    ? RTSIM_ACTIVE
                  : rtsim_packet_says(packet, "mode", "waiting") ? RTSIM_WAITING
                                                                 : RTSIM_SAFE;
    rtsim_packet_text(packet, "reason", frame->reason, sizeof frame->reason);
    return rtsim_packet_integer(packet, "seq", &frame->seq) && frame->seq >= 0 &&
           rtsim_packet_integer(packet, "episode", &frame->episode) &&
           rtsim_packet_integer(packet, "ack", &frame->ack) && read_number(packet, "time", &frame->time) &&
           read_values(packet, robot, frame->values, readings);
}

static char *write_text(char *out, const char *text) {
    return mp_encode_str(out, text, (uint32_t)strlen(text));
}

static char *write_head(char *out, const char *type, uint32_t further_keys) {
    return write_text(write_text(mp_encode_map(out, 1 + further_keys), "type"), type);
}

size_t rtsim_write_hello(char *out, const char *name, double period, const char *token) {
    char *end = write_head(out, "hello", 1u + (name != NULL) + (period > 0) + (token != NULL));
    end = mp_encode_uint(write_text(end, "protocol"), RTSIM_PROTOCOL);
    if (name != NULL) end = write_text(write_text(end, "name"), name);
    if (period > 0) end = mp_encode_double(write_text(end, "period"), period);
    if (token != NULL) end = write_text(write_text(end, "memory"), token);
    return (size_t)(end - out);
}

size_t rtsim_write_command(char *out, int64_t seq, const rtsim_command *command, size_t joints) {
    static const char *const keys[] = {"tau", "q", "dq", "kp", "kd"};
    const double *rows[] = {command->tau, command->q, command->dq, command->kp, command->kd};
    uint32_t given = 0, bytes = (uint32_t)(joints * sizeof(double));
    for (int i = 0; i < 5; i++) given += rows[i] != NULL;
    char *end = mp_encode_uint(write_text(write_head(out, "command", 1 + given), "seq"), (uint64_t)seq);
    for (int i = 0; i < 5; i++) {
        if (rows[i] != NULL) end = mp_encode_bin(write_text(end, keys[i]), (const char *)rows[i], bytes);
    }
    return (size_t)(end - out);
}

size_t rtsim_write_ping(char *out, int64_t id) {
    return (size_t)(mp_encode_uint(write_text(write_head(out, "ping", 1), "id"), (uint64_t)id) - out);
}

size_t rtsim_write_bye(char *out, const char *error) {
    char *end = write_head(out, "bye", error != NULL);
    if (error != NULL) {
        /* Only ASCII is sure to be valid UTF-8 once it has been cut short. */
        char text[RTSIM_LONGEST_NAME + 1] = {0};
        for (size_t i = 0; i < RTSIM_LONGEST_NAME && error[i]; i++)
            text[i] = error[i] & 0x80 ? '?' : error[i];
        end = write_text(write_text(end, "error"), text);
    }
    return (size_t)(end - out);
}
