"""How `diff`, `apply` and `discard` show and choose what a run proposes to post."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import typer

from agentrota.actions.decide import named_proposals
from agentrota.api.outputs import Output
from agentrota.api.run import Run
from agentrota.cli.terminal import Failure, Piece, one_line, show, show_lines, warn
from agentrota.rules.run import proposal_text
from agentrota.rules.run.decisions import Action
from agentrota.rules.run.proposals import open_to

Named = Annotated[
    list[str] | None,
    typer.Option(
        "--proposal",
        metavar="NAME",
        help="Only this proposal, such as issue-2 or comment. It can be repeated.",
    ),
]
FilesOnly = Annotated[bool, typer.Option("--files-only", help="Leave the proposals undecided.")]


def chosen(run: Run, action: Action, typed: Sequence[str] | None, *, files_only: bool) -> list[Output]:
    if typed and files_only:
        raise typer.BadParameter("Give --proposal or --files-only, not both.")
    return named_proposals(run, action, typed) if typed else [] if files_only else open_to(run.status, action)


def lines(run: Run, outputs: Sequence[Output], *, whole: bool = True) -> Iterator[Sequence[Piece]]:
    """The agent's text is indented, so that it cannot pass for one of our own lines."""
    for each in outputs:
        state = (
            "" if each.state == "Pending" else f"  ({' '.join(filter(None, (each.state.lower(), each.url)))})"
        )
        yield [(f"{each.name}  {one_line(proposal_text.headline(run, each))}", "bold"), (state, "yellow")]
        if not whole:
            continue
        yield from ([f"  | {line}"] for line in (each.body or "").splitlines())
        for comment in each.comments or ():
            yield [(f"  {one_line(comment.place)}", "cyan"), (f"  {one_line(comment.code)}", "dim")]
            yield from ([f"  | {line}"] for line in comment.body.splitlines())
        yield []


def show_chosen(run: Run, outputs: Sequence[Output], *, whole: bool) -> None:
    show_lines(lines(run, outputs, whole=whole), stderr=True)


def report(run: Run, decision: int) -> None:
    """Says what became of the proposals that this decision approved."""
    approved = [each for each in run.status.outputs or () if each.decision == decision]
    for each in (each for each in approved if each.state == "Posted"):
        show(one_line(f"Posted {each.name}: {each.url or ''}"))
        warn(each.message)
    if failed := [
        f"{each.name} was not posted: {each.message}"
        for each in approved
        if each.state in ("Failed", "Discarded")
    ]:
        raise Failure(" ".join(failed))
