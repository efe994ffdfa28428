// A controller with an event loop. It prints each packet, and answers it with tau = (seq, 0, ...).
// events WAY [SENSOR COUNT]: WAY is "poll", "try" (no descriptor) or "read". It says hello again at seq 7.
#include <poll.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "rtsim.h"

int main(int count, char **words) {
    static rtsim_options options;
    static rtsim_sensors s;
    options.timeout = std::getenv("PATIENCE") ? std::atof(std::getenv("PATIENCE")) : 30;
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    const std::string way = words[1];
    rtsim_connection *c;
    rtsim_status status = rtsim_connect(&c, &options);
    if (status == RTSIM_OK) {
        const rtsim_robot &robot = *rtsim_describe(c);
        std::printf("%s", robot.transport);
        for (size_t i = 0; i < robot.sensor_count; i++) {
            std::printf(" %s:%s:%zu", robot.sensors[i].name, robot.sensors[i].kind, robot.sensors[i].size);
        }
        std::puts("");
        std::vector<double> tau(robot.joints.count), values(count > 2 ? std::atoi(words[3]) : 0);
        pollfd ready{way == "poll" ? rtsim_descriptor(c) : -1, POLLIN, 0};
        long in_vain = 0;
        while (status == RTSIM_OK || status == RTSIM_AGAIN) {
            if (way != "read") poll(&ready, 1, way == "poll" ? -1 : 1);
            status = way == "read" ? rtsim_read(c, &s) : rtsim_try_read(c, &s);
            in_vain += status == RTSIM_AGAIN;
            if (status == RTSIM_OK && count > 2)
                status = rtsim_reading(c, words[2], values.data(), values.size());
            if (status != RTSIM_OK) continue;
            std::printf("%ld %g %ld %d %s %ld %lu %d %g %g %g %g %g %g", long(s.seq), s.time, long(s.episode),
                        s.mode, s.reason, long(s.ack), (unsigned long)s.buttons, s.latched, s.q[1], s.dq[1],
                        s.tau[1], s.imu[0].accel[2], s.wrench[0].torque[2], s.axes[0]);
            for (double value : values) std::printf(" %g", value);
            std::puts("");
            if (s.seq == 7) rtsim_resume(c);
            tau[0] = double(s.seq);
            rtsim_command command{tau.data()};
            status = rtsim_send(c, &command);
        }
        std::printf("%ld\n", in_vain);
    }
    if (status == RTSIM_ERROR) std::fprintf(stderr, "%s\n", rtsim_error(c));
    rtsim_close(c);
    return status == RTSIM_ERROR;
}
