"""The operator's messages as a page shows them: with buttons in place of commands, and local times."""

import re

from markupsafe import Markup, escape

from agentrota.console.text import plain

_SAY = r"agentrota say \S+ -n \S+ TEXT"
_BUTTONS = {
    rf"To go on: {_SAY}": "To go on, send a message.",
    rf"To answer: {_SAY}": "",
    rf": {_SAY}": ".",
    r" \(`agentrota say( --rebase)?`\)": "",
    r"To run now: agentrota run \S+": "To run now, press Run again.",
    r"Resume it: agentrota resume \S+": "Resume it on its page.",
    r"`agentrota apply --pull-request`": "the button Open a pull request",
    r"`agentrota apply --branch`": "the button Another branch",
    r"`agentrota apply`": "the button Apply all",
    r"apply with --overwrite or --pull-request": "overwrite them, or open a pull request",
    r"apply with --merge": "press Merge",
    r"Name that branch with --branch": "Name that branch under Another branch",
    r" ?See the output: agentrota logs \S+ -n \S+": "",
    r"with `agentrota say`": "in a message",
    r"`agentrota apply --allow-secrets` \(allowSecrets in a decision\)": "the box in the confirmation",
    r"^It was stopped\. A message makes it go on\.$": "Send a message to go on.",
}
_TIMESTAMP = re.compile(r"\b(\d{4}-\d\d-\d\d)T(\d\d:\d\d):\d\dZ")


def advice(message: str | None) -> Markup:
    text = plain(message or "")
    for command, button in _BUTTONS.items():
        text = re.sub(command, button, text)
    local = r'<time datetime="\g<0>" title="\g<0>" data-local>\1 \2 UTC</time>'
    return Markup(_TIMESTAMP.sub(local, str(escape(text.strip()))))
