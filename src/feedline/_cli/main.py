"""The `feedline` command. Each subcommand is imported only when it is asked for."""

import importlib

import click

from feedline._core.version import VERSION

_COMMANDS = ("check", "compile", "demo", "index", "preview", "profile", "run")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return getattr(importlib.import_module(f"feedline._cli.{cmd_name}"), cmd_name)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION)
def main() -> None:
    """Fast, dependable data loading for deep learning."""
