"""`feedline run`."""

import os
import subprocess
import sys
from pathlib import Path

import click

_SITE = Path(__file__).parents[1] / "_alias"


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.option("-m", "is_module", is_flag=True, help="PROGRAM is a module, as with python -m.")
@click.argument("program")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(is_module: bool, program: str, arguments: tuple[str, ...]) -> None:
    """Run an unchanged DALI program on feedline.

    `nvidia.dali` and its submodules are feedline's, in PROGRAM and in the Python processes that it starts.
    The exit status is the program's.
    """
    if not is_module and not os.path.exists(program):
        raise click.UsageError(f"there is no script {program!r}; for a module, write -m {program}")
    paths = os.pathsep.join(filter(None, (str(_SITE), os.environ.get("PYTHONPATH"))))
    command = [sys.executable, "-m" if is_module else "--", program, *arguments]
    environment = {**os.environ, "PYTHONPATH": paths}
    if os.name == "posix":
        os.execve(sys.executable, command, environment)
    sys.exit(subprocess.call(command, env=environment))
