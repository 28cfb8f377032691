"""For the tutorials: run a command, and show it as a terminal would."""

import shlex
from pathlib import Path

from IPython.display import Markdown, display
from typer.testing import CliRunner

from spectral_ssnc.cli import app


def shell(command: str, status: int = 0) -> None:
    """Show `command`, which is `ssnc …` or `head -N FILE`, and then what it prints. It must end with this `status`."""
    program, *arguments = shlex.split(command)
    if program == "head":
        count, file = arguments
        output = "\n".join(Path(file).read_text().splitlines()[: -int(count)])
    else:
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        output = result.output
    display(Markdown(f"```sh\n{command}\n```"))
    print(output.rstrip())
