"""The `khepera` command. Start with `run`; each module holds one command, or a few that go together.

What only a command needs is imported lazily, so that help comes at once.
"""

import atexit
import gc
import sys
from typing import Annotated
lazy from importlib.metadata import version

import typer

from khepera_lab.cli import calibrate, macros, replay, robot, run, sim, statistics, studies, tune
from khepera_lab.shadowing import our_packages
lazy from khepera import KheperaError

app = typer.Typer(
    help="Reinforcement learning on Khepera robots, real or simulated.",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run.run)
app.command()(tune.tune)
app.command()(studies.init)
app.command()(studies.schema)
app.command()(studies.correct)
app.command()(studies.policy)
app.command()(studies.prior)
app.command()(robot.check)
app.command()(calibrate.calibrate)
app.command()(robot.drive)
app.command()(robot.stop)
app.command("try")(macros.try_macro)
app.command()(macros.vet)
app.command()(sim.sim)
app.command()(replay.replay)
app.command()(statistics.analyze)
app.command()(statistics.anova)


def _print_version(asked: bool) -> None:
    if asked:
        print("khepera-lab", version("khepera-lab"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    # The libraries make a million objects that last. Searching them for garbage takes a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        with our_packages():
            app()
    except (KheperaError, OSError, ValueError) as error:
        of_file = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
        sys.exit(f"khepera: {of_file or error}")
