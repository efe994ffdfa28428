from conformance_support import Case, wheels

SERVOS = 'rate = 50\nservo = [{ joint = "a", id = 1 }, { joint = "b", id = 7, reverse = true, zero = 0.3 }]'


def port(folder, stack):
    return "--interface", folder / "tty"


def port_and_config(folder, stack):
    (folder / "servos.toml").write_text(SERVOS)
    return *port(folder, stack), "--config", folder / "servos.toml"


CASES = [
    Case(kind="feetech", scene=wheels(["b", "a"], effort=10), wire=port, torque=None, tolerance=0.005),
    Case(kind="dynamixel", scene=wheels(["b", "a"]), wire=port_and_config, kp=8.0, kd=1.5, torque=0.5),
]
