"""`view`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli import options
from harness.cli.output import note


def view(
    folder: Annotated[Path, Argument(help="A folder of runs, or one run.")] = Path("runs"),
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="The port. 0 takes any free one.")
    ] = 7878,
    no_open: Annotated[bool, Option("--no-open", help="Do not open a browser.")] = False,
    registry: options.LabelRegistries = None,
) -> None:
    """Browse, compare and label runs in a browser."""
    import webbrowser
    from threading import Thread

    from harness.viewer.access import Access
    from harness.viewer.folder import RunFolder
    from harness.viewer.server import serve

    def announce(access: Access) -> None:
        note(f"Serving {folder} at {access.address} (Ctrl-C to stop)")
        if not no_open:  # Some browsers return only when they are closed.
            Thread(target=webbrowser.open, args=[access.single_use_address], daemon=True).start()

    serve(RunFolder(folder, registry), port, announce)
