"""The `khepera` command. Each command imports what it needs when it runs, so that help comes at once."""

import atexit
import gc
import sys

import typer

from khepera_lab.cli import calibrate, macros, replay, robot, run, sim, statistics, studies
from khepera_lab.shadowing import our_packages

app = typer.Typer(
    help="Reinforcement learning on Khepera robots, real or simulated.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(run.run)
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


@app.callback()
def _commands() -> None:
    pass


def main() -> None:
    # The libraries make a million objects that last. Searching them for garbage takes a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from khepera import KheperaError

    try:
        with our_packages():
            app()
    except (KheperaError, OSError, ValueError) as error:
        sys.exit(f"khepera: {error}")
