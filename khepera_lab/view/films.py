"""A trial's frames, and the panel that scrubs through them."""

import functools
import html
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from khepera_lab.records.contents import TaskTable
from khepera_lab.view.frames import Filming, Frame, body_of
from khepera_lab.view.page import page
from khepera_lab.view.server import Panel, Picture
from macros import TaskEnv
from macros.backend import OnTick
from sim import drawing
from sim.arena import Arena
from sim.body import Body
from sim.engine import Truth

MAX_EMBEDDED = 500  # frames in a page of its own; a longer film is thinned
MAX_KEPT = 25  # successful attempts, and as many failed ones


class Film(list[Frame]):
    """A list of frames, which plays itself in a notebook. Only a simulated one has an arena."""

    def __init__(
        self,
        title: str,
        task: TaskTable,
        body: Body | None = None,
        arena: Arena | None = None,
        frames: Iterable[Frame] = (),
    ) -> None:
        super().__init__(frames)
        self.title, self.task, self.body, self.arena = title, task, body, arena

    @property
    def path(self) -> list[drawing.Point]:
        """The robot's place at each frame: the true one, or else by odometry."""
        return [place for frame in self if (place := _place(frame))]

    def scene(self, frame: Frame) -> tuple[drawing.Backdrop | None, list[drawing.Shape]]:
        """What stands still and what moves; nothing, if the frame has no place."""
        body, seeing = self.body, bool(frame.image)
        if body and self.arena and frame.truth:
            shapes = drawing.scene(self.arena, body, frame.truth, frame.proximity, seeing)
            return drawing.backdrop(self.arena), shapes
        if body and frame.odometry:
            shapes = drawing.robot(body, frame.odometry, frame.arm, frame.jaws_mm, frame.proximity, seeing)
            return drawing.grid(frame.odometry), shapes
        return None, []

    def lamps(self, frame: Frame) -> list[tuple[str, bool]]:
        """Each feature in words, with its value if it has several, and whether it holds."""
        holding = {words.partition(" is ")[0]: words for words in frame.features}
        return [(holding.get(name, name), name in holding) for name in self.task.features]

    def picture(self, frame: Frame) -> Picture:
        """A frame as the page shows it."""
        backdrop, shapes = self.scene(frame)
        facts = [("time", f"{frame.seconds:.2f} s"), ("decision", f"{frame.decision}: {frame.macro}")]
        if frame.odometry:
            facts += ("wheels", "{}, {}".format(*frame.wheels)), ("odometry", pose_in_words(*frame.odometry))
        return {
            "title": self.title,
            "hint": "" if self.arena else "The path is by odometry, which drifts. A square is 10 cm.",
            "backdrop": backdrop,
            "shapes": shapes,
            "at": _place(frame),
            "facts": facts,
            "proximity": frame.proximity,
            "ambient": frame.ambient,
            "image": frame.image,
            "state": self.lamps(frame),
            "macros": [(name, "", name == frame.macro) for name in self.task.macros],
            "truth": frame.truth and truth_in_words(frame.truth),
            "memory": [(name, str(value)) for name, value in frame.memory.items()],
        }

    def outline(self) -> dict[str, Any]:
        """What the page needs in order to play it."""
        return {"seconds": [frame.seconds for frame in self], "path": self.path}

    def _repr_html_(self) -> str:
        """The page, with the film in it. What all frames share is written once."""
        shown = Film(self.title, self.task, frames=self[:: -(len(self) // MAX_EMBEDDED + 1)][::-1])
        pictures = [self.picture(frame) for frame in shown]
        shared = {
            key: value for key, value in pictures[0].items() if all(it[key] == value for it in pictures)
        }
        own = [{key: picture[key] for key in picture if key not in shared} for picture in pictures]
        source = html.escape(page(shown.outline() | shared | {"films": [self.title], "frames": own}), False)
        style = "width: 100%; height: 34rem; border: 0"
        return f"<iframe title='A trial' style='{style}' srcdoc='{source.replace("'", '&#39;')}'></iframe>"


class Cinema(Panel):
    """Films by their titles, each made when it is chosen. The page opens at the index `first`."""

    def __init__(self, films: Sequence[tuple[str, Callable[[], Film]]], first: int = 0) -> None:
        super().__init__()
        self._films, self._first = films, first
        self._film = functools.lru_cache(2)(lambda number: self._films[number][1]())

    def do_look(self) -> Picture:
        return {"films": [title for title, _ in self._films], "first": self._first}

    def do_film(self, number: int) -> dict[str, Any]:
        return self._film(number).outline()

    def do_frame(self, number: int, index: int) -> Picture:
        film = self._film(number)
        return film.picture(film[index])


class Studio(Cinema):
    """Shows attempts at a macro as they are made, and then the first successes and failures as films."""

    def __init__(self, task: TaskTable, macro: str) -> None:
        super().__init__([])
        self._task, self._macro, self._number = task, macro, 0
        self._live, self._kept = Film("Getting to where the macro can start", task), list[Film]()

    def begin(self, env: TaskEnv) -> OnTick:
        """Start the next attempt's film."""
        filming, world, self._number = Filming(env), env.world, self._number + 1
        filming.decision, filming.macro = 1, self._macro
        body = world.body if world else body_of(env.backend.calibration, env.task.needs_gripper)
        film = self._live = Film(
            f"{self._macro}, attempt {self._number}", self._task, body, world and world.arena
        )
        return lambda senses, memory: film.append(filming.shoot(senses, memory))

    def end(self, succeeded: bool) -> None:
        """Keep it, if there is room."""
        self._live.title += (outcome := ": success" if succeeded else ": FAILURE")
        if sum(film.title.endswith(outcome) for film in self._kept) < MAX_KEPT:
            self._kept.append(self._live)

    def show(self) -> None:
        """Turn from the live picture to the films."""
        self._films = [
            (film.title, functools.partial(self._kept.__getitem__, i)) for i, film in enumerate(self._kept)
        ]

    def do_look(self) -> Picture:
        if self._films:
            return super().do_look()
        film = self._live
        return film.picture(film[-1]) | {"trail": self._number} if film else {"title": film.title}


def pose_in_words(x_mm: float, y_mm: float, heading_deg: float) -> str:
    """For the page."""
    return f"{round(x_mm)}, {round(y_mm)} mm, {round(heading_deg) % 360}°"


def truth_in_words(truth: Truth) -> list[tuple[str, str]]:
    """Rows for the page."""
    return [
        ("place", pose_in_words(truth.x_mm, truth.y_mm, truth.heading_deg)),
        ("wheel speeds", f"{round(truth.left_mm_s)}, {round(truth.right_mm_s)} mm/s"),
        ("ball held", "yes" if truth.held >= 0 else "no"),
        ("contacts", str(truth.contacts.total())),
    ]


def _place(frame: Frame) -> drawing.Point | None:
    pose = frame.truth or frame.odometry
    return (round(pose.x_mm, 1), round(pose.y_mm, 1)) if pose else None
