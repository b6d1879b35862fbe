"""Fits the proximity models of khepera/models.py to real measurements, and draws model against data.

    python benchmarks/proximity_fit.py FOLDER [PICTURE.png]

FOLDER holds two files, which this repository does not carry:
  khepera1-wall.csv  gap_mm,turn_deg,ir0..ir7: Evorobot's `khepera-wall.sample`, in counts
  khepera2-wall.csv  calibration,step,ir0..ir7: pykhepera's `distance_calibration.data`

Every second distance of the Khepera I data is left out of the fit, and the errors are measured there.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from khepera.models import HEADINGS_DEG, MODELS

SENSORS = [f"ir{i}" for i in range(8)]
WEBOTS_RANGE_MM = 50


def geometry(data, zero_deg):
    """Each sensor's gap to the wall, and the wall's bearing from its heading, for the turning Khepera I."""
    model, bearings = MODELS["khepera1"], -(data.turn_deg.to_numpy() + zero_deg)
    directions = np.column_stack([np.cos(np.radians(bearings)), np.sin(np.radians(bearings))])
    gaps = model.radius_mm + data[["gap_mm"]].to_numpy() - directions @ model.positions_mm.T
    return gaps, np.array(HEADINGS_DEG) - bearings[:, None]


def reading(model, gains, offsets, gaps, bearings=0.0):
    signal = gains * model.wall_signal(gaps, bearings)
    return np.minimum(offsets + np.maximum(signal - model.threshold, 0), model.top)


def ours(data, x):
    model = replace(MODELS["khepera1"], strength=x[9] * 1e6, softening_mm=x[10], threshold=x[11])
    return reading(model, x[:8], model.offset, *geometry(data, x[8]))


def webots(data, x):
    gaps, bearings = geometry(data, x[8])
    distances = gaps / np.cos(np.radians(bearings)).clip(1e-6)
    return np.clip(x[:8] * 1023 * (1 - distances / WEBOTS_RANGE_MM), 0, 1023)


def fit_khepera1(data):
    """Our RMS error and the straight line's, on the distances left out; and the fitted values of each."""
    used = data.gap_mm % 4 == 1

    def errors(predict, x, rows):
        return (predict(data[rows], x) - data.loc[rows, SENSORS].to_numpy()).ravel()

    # The gains are held to a geometric mean of 1, as `strength` carries the common factor.
    mine = least_squares(
        lambda x: [*errors(ours, x, used), 1e3 * np.log(x[:8]).sum()], [1] * 8 + [0, 1, 10, 400]
    ).x
    theirs = least_squares(lambda x: errors(webots, x, used), [1] * 8 + [0]).x
    return (
        [np.sqrt(np.mean(errors(p, x, ~used) ** 2)) for p, x in ((ours, mine), (webots, theirs))],
        mine,
        theirs,
    )


def khepera2(steps, x):
    """Step 0 is taken as 10 mm, which agrees better than 0 mm with the curve in K-Team's manual."""
    gaps = np.repeat(10.0 * (np.asarray(steps)[:, None] + 1), 8, axis=1)
    return reading(replace(MODELS["khepera2"], strength=x[16] * 1e5), x[:8], x[8:16], gaps)


def fit_khepera2(data):
    fit = least_squares(
        lambda x: [*(khepera2(data.step, x) - data[SENSORS].to_numpy()).ravel(), 1e3 * np.log(x[:8]).sum()],
        [1] * 8 + [70] * 8 + [1],
    )
    return np.sqrt(np.mean(fit.fun[:-1] ** 2)), fit.x


def draw(path, one, mine, theirs, two, second):
    import matplotlib.pyplot as plt

    figure, (near, round_, far) = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained", sharey=True)
    for axes, rows, across, title in (
        (near, one[one.turn_deg == 44], "gap_mm", "Khepera I: sensor 4 facing the wall"),
        (
            round_,
            one[(one.gap_mm == 23) & (one.turn_deg < 130)],
            "turn_deg",
            "Khepera I: sensor 4 turning, at 23 mm",
        ),
    ):
        axes.plot(rows[across], rows.ir4, "k.", label="measured")
        axes.plot(rows[across], ours(rows, mine)[:, 4], color="#0072B2", label="this model")
        axes.plot(rows[across], webots(rows, theirs)[:, 4], "--", color="#D55E00", label="straight line")
        axes.set(title=title, xlabel="gap (mm)" if across == "gap_mm" else "bearing of the wall (degrees)")
    steps = np.linspace(0, 9, 200)
    for sensor, colour in (0, "#0072B2"), (7, "#009E73"):
        far.plot(10 * (two.step + 1), two[SENSORS[sensor]], ".", color=colour)
        far.plot(10 * (steps + 1), khepera2(steps, second)[:, sensor], color=colour, label=f"sensor {sensor}")
    far.set(title="Khepera II: five calibrations", xlabel="gap (mm)")
    near.set_ylabel("reading")
    near.legend()
    far.legend()
    figure.savefig(path, dpi=80)


def main(folder, picture=None):
    one, two = (pd.read_csv(Path(folder) / f"khepera{n}-wall.csv") for n in (1, 2))
    (error, line_error), mine, theirs = fit_khepera1(one)
    print(f"Khepera I: strength {mine[9] * 1e6:.3g}, softening {mine[10]:.1f} mm, threshold {mine[11]:.0f}")
    print(f"  gain spread {np.log(mine[:8]).std(ddof=1):.2f}")
    print(f"  RMS {error:.1f} against {line_error:.1f}: {line_error / error:.2f} times better (target 3)")
    error, second = fit_khepera2(two)
    offsets = np.log(second[8:16])
    print(
        f"Khepera II: strength {second[16] * 1e5:.3g}, offset {np.exp(offsets.mean()):.0f}, RMS {error:.1f}"
    )
    print(f"  gain spread {np.log(second[:8]).std(ddof=1):.2f}, offset spread {offsets.std(ddof=1):.2f}")
    if picture:
        draw(picture, one, mine, theirs, two, second)


if __name__ == "__main__":
    main(*sys.argv[1:])
