"""The `khepera` command. Each command imports what it needs when it runs, so that help comes at once."""

import sys

import typer

from khepera_lab.cli import sim, statistics

app = typer.Typer(
    help="Reinforcement learning on Khepera robots, real or simulated.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(sim.sim)
app.command()(statistics.analyze)
app.command()(statistics.anova)


@app.callback()
def _commands() -> None:
    pass


def main() -> None:
    from khepera import KheperaError

    try:
        app()
    except (KheperaError, OSError, ValueError) as error:
        sys.exit(f"khepera: {error}")
