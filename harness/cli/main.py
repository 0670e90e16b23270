"""The programs `harness` and `harness-run`."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Exit, Option, Typer
from typer.core import TyperGroup

from harness.cli import (
    auditing,
    checking,
    comparing,
    explaining,
    judging,
    labelling,
    ranking,
    running,
    tuning,
    viewing,
)
from harness.cli.program import as_program

Command = Callable[..., None]

TASKS: dict[str, dict[str, Command]] = {
    "Set up": {"new": judging.new, "list": checking.list_entries, "check": checking.check},
    "Run": {
        "run": running.run,
        "resume": running.resume,
        "regrade": running.regrade,
        "merge": running.merge,
    },
    "Read and compare": {
        "view": viewing.view,
        "report": comparing.report,
        "explain": explaining.explain,
        "export": explaining.export,
        "compare": comparing.compare,
        "rank": ranking.rank,
    },
    "Test a judge": {
        "try": judging.try_judge,
        "metaeval": auditing.metaeval,
        "probe": judging.probe,
        "tune": tuning.tune,
    },
    "Use people's labels": {"labels": labelling.labels, "correct": auditing.correct},
}
COMMANDS = {name: command for task in TASKS.values() for name, command in task.items()}


class _GroupedByTask(TyperGroup):
    """Typer groups commands only through Rich, whose import would slow down `--help`."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for task, commands in TASKS.items():
            with formatter.section(task):
                formatter.write_dl(
                    [
                        (name.ljust(width), self.commands[name].get_short_help_str(200))
                        for name in commands
                    ]
                )


def _app(commands: dict[str, Command]) -> Typer:
    app = Typer(
        cls=_GroupedByTask,
        help="Run evals, write judges in YAML, and measure the judges against people.",
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, command in commands.items():
        app.command(name)(command)
    return app


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"judge-harness {version('judge-harness')}")
        raise Exit


def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Declares the options that come before a command."""


def main() -> None:
    app = _app(COMMANDS)
    app.callback()(_options)
    as_program(app)


def run_main() -> None:
    as_program(_app({"run": running.run}))
