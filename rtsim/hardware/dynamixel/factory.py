"""What differs between the models in a new servo's control table, from ROBOTIS's e-Manual."""

from rtsim.hardware.dynamixel import table

_ITEMS = (
    table.POSITION_P_GAIN,
    table.CURRENT_LIMIT,  # which is also the most that it takes
    table.VELOCITY_LIMIT,
    table.TEMPERATURE_LIMIT,
    table.MIN_VOLTAGE_LIMIT,
    table.MAX_VOLTAGE_LIMIT,
    table.SHUTDOWN,
)
_ROWS = {
    "XH430-W350": (900, 648, 130, 80, 95, 160, 52),
    "XH430-W210": (900, 648, 210, 80, 95, 160, 52),
    "XM430-W350": (800, 1193, 200, 80, 95, 160, 52),
    "XM430-W210": (800, 1193, 330, 80, 95, 160, 52),
    "XL430-W250": (640, 0, 265, 72, 60, 140, 52),
    "XC430-W150": (460, 0, 460, 80, 60, 160, 52),
    "XC430-W240": (700, 0, 306, 80, 60, 160, 52),
    "XH540-W270": (800, 2047, 167, 80, 95, 160, 52),
    "XH540-W150": (800, 2047, 300, 80, 95, 160, 52),
    "XM540-W270": (800, 2047, 128, 80, 95, 160, 52),
    "XM540-W150": (800, 2047, 230, 80, 95, 160, 52),
    "XL330-M077": (400, 1750, 1620, 70, 35, 70, 53),
    "XL330-M288": (400, 1750, 445, 70, 35, 70, 53),
    "XC330-T181": (900, 910, 510, 70, 55, 140, 52),
    "XC330-T288": (900, 910, 320, 70, 55, 140, 52),
    "XC330-M181": (1200, 2352, 545, 70, 35, 70, 52),
    "XC330-M288": (1100, 2352, 350, 70, 35, 70, 52),
}
FACTORY = {name: dict(zip(_ITEMS, row, strict=True)) for name, row in _ROWS.items()}
