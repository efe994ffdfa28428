// A C++ user of the C client. It prints what it reads, and counts this thread's allocations (glibc only).
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "rtsim.h"

static thread_local long allocations;

extern "C" {
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
void *malloc(size_t size) { return allocations++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return allocations++, __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return allocations++, __libc_realloc(old, size); }
int posix_memalign(void **made, size_t alignment, size_t size) {
    return allocations++, (*made = __libc_memalign(alignment, size)) == nullptr;
}
}

// probe WARM_UP_PACKETS: after those it waits for a line of input, then goes on to the robot's bye.
int main(int, char **words) {
    rtsim_connection *connection;
    rtsim_status status = rtsim_connect(&connection, nullptr);
    if (status == RTSIM_OK) {
        const rtsim_robot &robot = *rtsim_describe(connection);
        static rtsim_sensors sensors;
        std::vector<double> tau(robot.joints.count), bad(tau.size(), NAN), negative(tau.size(), -1.0);
        long count = 0, at_warm_up = 0, warm_up = std::atol(words[1]);
        while ((status = rtsim_read(connection, &sensors)) == RTSIM_OK) {
            if (count == 0) {
                int refused = 0;
                for (rtsim_command command :
                     {rtsim_command{bad.data()}, {0, 0, 0, tau.data()}, {0, 0, 0, 0, negative.data()}}) {
                    refused += rtsim_send(connection, &command) == RTSIM_ERROR;
                }
                std::printf("%s %s %g %g %g %g %d %d\n", robot.name, robot.joints.names[1], robot.dt,
                            robot.upper[1], sensors.imu[0].accel[2], sensors.wrench[1].torque[0],
                            sensors.mode, refused);
            }
            tau[0] = double(sensors.seq);
            rtsim_command command{tau.data()};
            rtsim_send(connection, &command);
            if (++count == warm_up || count == warm_up + 1) {
                std::printf("%ld\n", long(sensors.seq));
                std::fflush(stdout);
                if (count == warm_up) std::getchar();
                at_warm_up = allocations;
            }
        }
        std::printf("%ld %ld\n", at_warm_up, allocations - at_warm_up);
    }
    if (status == RTSIM_ERROR) std::fprintf(stderr, "%s\n", rtsim_error(connection));
    rtsim_close(connection);
    return status == RTSIM_ERROR;
}
