"""From what a calibration measured to the constants of a simulated robot that would measure the same."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from khepera.calibration import Calibration
from khepera.calibration.file import MODEL_GAPS_MM
from khepera.models import RANGE_MM, RAYS_DEG
from sim.body import ARM_THICKNESS_MM, CROSSBAR_MM, PIVOT_HEIGHT_MM, RANGES, Body

_FIRM_GRIPS_N = (1.2, 1.5)  # pad friction times a finger's force, if the first stroke fails, or two do
_GENTLE_GRIP_N = 0.9
_ABOVE_GRIP = 3  # counts from the pose that grips up to the one that the body calls its floor
_CARRYING_LIFT = (1.15, 1.4)  # times the lift that just clears the camera: the least, and the usual
_USUAL_HIGHEST = 161  # a calibration that carries here or higher has used the least lift that it could


def twin(base: Body, found: Calibration) -> Body:
    """`base` supplies whatever no calibration can tell, such as masses and the friction of the floor."""
    body = replace(
        base,
        offsets=found.offsets,
        gains=found.gains,
        mm_per_pulse=found.mm_per_pulse,
        wheel_base_mm=found.wheel_base_mm,
        wheel_mismatch=found.wheel_mismatch,
        arm_reading_offset=found.arm_offset,
        arm_dead_time_s=max(found.dead_time_s - Calibration.dead_time_s, 0.0),
        jaw_mm_per_count=abs(found.jaw_mm_per_count),
        presence_empty=min(round(found.presence_empty), 255),
        presence_full=min(round(found.presence_held), 255),
        image_mirrored=found.mirrored,
        lens_forward_mm=base.infrared.radius_mm - found.lens_back_mm,
        lens_left_mm=found.lens_left_mm,
        lens_yaw_deg=math.degrees(math.atan(found.lens_slope)),
        blur_pixels=min(base.blur_pixels, _blur_pixels(found.stick_sharpness)),
        finger_force_n=_grip_n(base, found.stroke) / base.pad_friction,
    )
    return _with_poses(_with_reach(_with_falloff(body, found), found), found)


def _blur_pixels(sharpness: float) -> float:
    """Sharpness is the share of an edge's rise that falls within two pixels of it."""
    return 2 / NormalDist().inv_cdf((1 + min(max(sharpness, 0.3), 0.999)) / 2)


def _grip_n(base: Body, stroke: int) -> float:
    if stroke == 0:
        return min(base.pad_friction * base.finger_force_n, _GENTLE_GRIP_N)
    return _FIRM_GRIPS_N[min(stroke, len(_FIRM_GRIPS_N)) - 1]


def _with_falloff(body: Body, found: Calibration) -> Body:
    """The falloff at which a wall at each true gap reads, but for one factor, as the model says."""
    true_mm, model_mm = np.array(found.true_gaps_mm[1:7]), np.array(MODEL_GAPS_MM[1:7])
    facing = np.cos(np.radians(RAYS_DEG))
    distances_mm = np.minimum(true_mm[:, None] / facing, RANGE_MM - 1)

    def log_ratios(falloff: float) -> np.ndarray:
        echoes = replace(body, ir_falloff=falloff).echo(distances_mm)
        return np.log(
            body.infrared.wall_signal(model_mm) / body.infrared.strength / (facing * echoes).mean(1)
        )

    falloff = min(np.arange(10, 31) / 10, key=lambda each: log_ratios(each).std())
    return replace(
        body, ir_falloff=float(falloff), ir_strength=round(math.exp(log_ratios(falloff).mean()), 3)
    )


def _with_reach(body: Body, found: Calibration) -> Body:
    """Arm and fingers share any extra length as they do between Webots' gripper and KiKS's."""
    (arm_mm, long_arm_mm), (finger_mm, long_finger_mm) = RANGES["arm_length_mm"], RANGES["finger_length_mm"]
    extra_mm = max(found.reach_mm - Calibration.nominal(found.model).reach_mm, -25)
    on_arm_mm = extra_mm * (long_arm_mm - arm_mm) / (long_arm_mm - arm_mm + long_finger_mm - finger_mm)
    barrier_mm = Body.barrier_mm + found.barrier_gap_mm - Calibration.nominal(found.model).barrier_gap_mm
    return replace(
        body,
        arm_length_mm=arm_mm + on_arm_mm,
        finger_length_mm=finger_mm + extra_mm - on_arm_mm,
        barrier_mm=barrier_mm - on_arm_mm,
    )


def _with_poses(body: Body, found: Calibration) -> Body:
    """Scale the arm so that it grips just below the ball's equator, and carries clear of the lens."""
    half_mm, crossbar_mm = ARM_THICKNESS_MM / 2, body.arm_length_mm - CROSSBAR_MM
    drop_mm = PIVOT_HEIGHT_MM - found.ball_diameter_mm / 2 + half_mm
    gripping_deg = -math.degrees(math.atan2(drop_mm, body.arm_length_mm + body.finger_length_mm / 2))
    rise = min((body.lens_height_mm - PIVOT_HEIGHT_MM) / math.hypot(crossbar_mm, half_mm), 1.0)
    clearing_deg = math.degrees(math.asin(rise) + math.atan2(half_mm, crossbar_mm)) - gripping_deg
    lift, (least, most) = found.arm_lowered - found.arm_carrying, RANGES["arm_deg_per_count"]
    scale = _CARRYING_LIFT[found.arm_carrying > _USUAL_HIGHEST] * clearing_deg / lift
    scale = max(min(max(scale, least), most), _CARRYING_LIFT[0] * clearing_deg / lift * (scale < 2 * most))
    return replace(
        body,
        arm_floor=found.arm_lowered - _ABOVE_GRIP,
        arm_floor_deg=gripping_deg + _ABOVE_GRIP * scale,
        arm_deg_per_count=scale,
        arm_overtravel=max(body.arm_overtravel, _ABOVE_GRIP),
        arm_strike_deg=min(max(body.arm_strike_deg, gripping_deg + (lift + 3) * scale), 150),
    )
