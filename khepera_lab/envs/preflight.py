"""Before a session moves a robot: is it the robot that the macros take it for?"""

from khepera import Khepera, KheperaError
from khepera.calibration import Calibration
from khepera.diagnostics.checkup import examine, named_sensors, other_rate_advice

TOLERANCE = 12  # counts; four times the noise of one reading
_MOST_SEEING = 6  # even in a corner, two sensors face the open


class WrongRobot(KheperaError):
    """The macros would misread this robot's sensors."""


def preflight(robot: Khepera, calibration: Calibration, *, measured: bool) -> list[str]:
    """What the operator should know. Raises if the calibration, `measured` or nominal, is not this robot's.

    Whatever is near only adds to a reading, so one below its offset proves the offset wrong.
    """
    checkup = examine(robot, measure_baudrate=robot.has_camera)  # only an image is long enough to be sure
    if checkup.model != calibration.model:
        taken = "its calibration is of" if measured else "the study takes it for"
        raise WrongRobot(
            f"this robot reads like a {checkup.model}, but {taken} a {calibration.model}. Give --calibration "
            f"its own file, from `khepera calibrate`; or, for `khepera sim`, put "
            f"`robot: {{model: {checkup.model}}}` in the study."
        )
    excess = [now - then for now, then in zip(checkup.proximity, calibration.offsets, strict=True)]
    warnings = checkup.problems
    if not 0.5 < checkup.baudrate / robot.baudrate < 2:
        warnings.append(other_rate_advice(checkup.baudrate, robot.baudrate))
    if low := named_sensors([each < -TOLERANCE for each in excess]):
        if not measured:
            raise WrongRobot(
                f"this is no nominal {calibration.model}, so it would misjudge distances: {low} read too "
                "low. Run `khepera calibrate`, and give its file to --calibration."
            )
        warnings.append(f"Reading less than when calibrated: {low}. Run `khepera calibrate` again.")
    if sum(each > TOLERANCE for each in excess) > _MOST_SEEING:
        warnings.append("The sensors see things all round. If nothing is there, run `khepera calibrate`.")
    return warnings
