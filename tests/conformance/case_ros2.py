from conformance_support import Case, wheels
from hardware_support import IMU, new_domain, on_loopback

SENSORS = (
    IMU,
    'force_sensor = [{ name = "scale", link = "b_link" }]',
    'odometry = [{ name = "o", link = "base" }]',
)

CASES = [
    Case(
        kind="ros2",
        scene=wheels(["c", "a", "b"], *SENSORS),
        wire=lambda folder, stack: on_loopback(new_domain()),
    )
]
