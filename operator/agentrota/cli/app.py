"""Registers the subcommands. Each is a module with a function `command`, or a Typer `app` if it has its own.

Only the module of the subcommand that was typed is imported, so start-up stays quick and the operator stays
small.
"""

import importlib
from collections.abc import Iterator, MutableMapping
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from agentrota.cli import options

VERBS = (
    "inbox",
    "list",
    "runs",
    "describe",
    "run",
    "retry",
    "logs",
    "say",
    "stop",
    "diff",
    "apply",
    "discard",
    "download",
    "pause",
    "resume",
    "delete",
    "webhook",
    "worktrees",
    "cache",
    "shell",
    "schedule",
    "validate",
    "doctor",
    "records",
    "console",
    "mcp",
    "operator",
    "gateway",
    "version",
)


class _Commands(MutableMapping[str, Any]):
    def __init__(self) -> None:
        self._loaded: dict[str, Any] = dict.fromkeys(VERBS)

    def __getitem__(self, verb: str) -> Any:
        if self._loaded[verb] is None:
            module = importlib.import_module(f"agentrota.cli.{verb}")
            holder = typer.Typer(rich_markup_mode=None)
            if hasattr(module, "app"):
                holder.add_typer(module.app, name=verb)
            else:
                holder.command(verb)(module.command)
            self._loaded[verb] = typer.main.get_group(holder).commands[verb]
        return self._loaded[verb]

    def __setitem__(self, verb: str, command: Any) -> None:
        self._loaded[verb] = command

    def __delitem__(self, verb: str) -> None:
        del self._loaded[verb]

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaded)

    def __len__(self) -> int:
        return len(self._loaded)


class _LazyGroup(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _Commands()


app = typer.Typer(
    cls=_LazyGroup,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _version(asked: bool) -> None:
    if asked:
        importlib.import_module("agentrota.cli.version").command()
        raise typer.Exit


@app.callback()
def _before_the_verb(
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
    as_user: options.AsUser = None,
    as_groups: options.AsGroups = None,
    yes: options.Yes = False,
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Run coding agents unattended on Kubernetes. These options may also follow the verb."""
