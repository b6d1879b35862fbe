"""The robot's units and nominal dimensions. Where sources conflict, calibration replaces the value."""

MM_PER_PULSE = 0.08  # RoadNarrows' and Pyro's drivers; kMatlab and Player have 1/12
WHEEL_BASE_MM = 53.0  # KiKS and Evorobot; other sources range from 51.6 to 56
PULSES_PER_S_PER_SPEED = 100  # one unit of speed is a pulse in 10 ms
MM_S_PER_SPEED = MM_PER_PULSE * PULSES_PER_S_PER_SPEED
PULSES_PER_S2_PER_ACCELERATION = PULSES_PER_S_PER_SPEED**2 / 256  # 3.125 mm/s² (KiKS)

MAX_SPEED = 127  # RoadNarrows
MAX_PWM = 255  # kMatlab
MAX_TARGET = 2**23 - 2  # the farthest counter value that a position move accepts (RoadNarrows)
COUNTER_SPAN = 2**32  # RoadNarrows
PROFILE_SPEED = 20  # the power-on profile of position moves (kMatlab)
PROFILE_ACCELERATION = 64

SENSOR_NAMES = (
    "left",
    "left diagonal",
    "front left",
    "front right",
    "right diagonal",
    "right",
    "rear right",
    "rear left",
)
SENSORS = len(SENSOR_NAMES)
MAX_READING = 1023

ARM_RAISED = 180  # Wright State University's driver; Pyro has 175 and 240
ARM_LOWERED = 249
ARM_ARRIVED, ARM_SAGGING = 3, 9  # counts from its goal that will do: while it moves, and once it is at rest
PRESENCE_THRESHOLD = 100  # Pyro
JAW_MM_PER_COUNT = 0.27  # KiKS

PIXELS = 64  # K213 manual; pixel 0 is the left edge
FIELD_OF_VIEW_DEG = 36.0
SCAN_PERIODS_MS = (200, 50, 100, 150, 250, 500, 1000, 5000)  # by code (KiKS)


def wrapped(pulses: int) -> int:
    """A count as a signed 32-bit counter shows it. Of a difference of counters, it gives the travel."""
    return (pulses + COUNTER_SPAN // 2) % COUNTER_SPAN - COUNTER_SPAN // 2
