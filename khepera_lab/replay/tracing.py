"""A recorded trial, tick by tick. A robot's ticks are on record, and a simulated trial is run again."""

import zlib
from pathlib import Path
from typing import Any

from khepera.calibration import Calibration
from khepera_lab.experiment import Experiment
from khepera_lab.records import Records, RecordsError
from khepera_lab.records.contents import Trial
from khepera_lab.view.films import Film
from khepera_lab.view.frames import Filming, body_of, unpacked
from macros import TaskEnv


def trace(folder: str | Path, learner: str, run: int, trial: int) -> Film:
    """The frames of a trial, as a list that plays itself in a notebook. Runs and trials count from 1.

    For a simulated study this runs its Python files. Raises `RecordsError` if there is no such trial, if it
    does not repeat, or if its session kept no ticks.
    """
    records = Records.read(folder)
    seeds, history = records.seeds(learner, run), records.history(learner, run, repeats=not records.simulated)
    if not 1 <= trial <= len(history):
        raise RecordsError(f"run {run} of {learner} has trials 1 to {len(history)}, and no trial {trial}")
    film = Film(f"{learner}, run {run}, trial {trial}", records.task)
    if not records.simulated:
        return _kept(film, records, records.entrant(learner).label, run, trial)
    experiment = Experiment.of(records)
    with experiment.code.blamed():
        env = experiment.simulator(seeds, label=learner)
        for earlier in history[: trial - 1]:
            experiment.start(env, learner, seeds, earlier.number)
            for step in earlier.steps:
                _repeat(env, step, earlier)
        experiment.start(env, learner, seeds, trial)
        film.body, film.arena, filming = env.world.body, env.world.arena, Filming(env)
        env.on_tick = lambda senses, memory: film.append(filming.shoot(senses, memory))
        for filming.decision, step in enumerate(history[trial - 1].steps, 1):
            filming.macro = records.task.macros[step["action"]]
            _repeat(env, step, history[trial - 1])
    return film


def _repeat(env: TaskEnv, step: Any, trial: Trial) -> None:
    state, *_, info = env.step(int(step["action"]))
    if (state, info["ticks"]) != (step["next_state"], step["ticks"]):
        raise RecordsError(
            f"trial {trial.number} does not repeat as it was recorded: computers may round differently, "
            "or the task may draw random numbers of its own"
        )


def _kept(film: Film, records: Records, *key: Any) -> Film:
    sql = "SELECT frames, session FROM ticks JOIN trials USING (learner, run, trial)"
    if not (rows := records.query(f"{sql} WHERE (learner, run, trial) = (?, ?, ?) ORDER BY part", *key)):
        raise RecordsError(f"{film.title} was recorded on a port without its ticks, so it cannot be replayed")
    try:
        film += (frame for data, _ in rows for frame in unpacked(data, records.task))
    except zlib.error as error:
        raise RecordsError(f"the ticks of {film.title} in {records.folder} are damaged") from error
    (session,) = (each for each in records.sessions() if each["session"] == rows[0][1])
    known: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in session["calibration"].items()
    }
    film.body = body_of(Calibration(**known), gripper=any(frame.arm for frame in film))
    return film
