"""An Automation's prompt, filled in from what started the run."""

import re
from collections.abc import Mapping

from agentrota.api.placeholders import INPUT_PREFIX, PLACEHOLDER, PLACEHOLDERS, used_placeholders
from agentrota.api.run_trigger import Trigger
from agentrota.prompt.outside import block, one_line

_LONG = ("item.body", "event_metadata")
_BODY_HEADINGS = {
    "Webhook": "The body of the request that started this run:",
    "Event": "What followed the command in the comment that started this run:",
}
_HEADING = "What started this run:"


def task(template: str, trigger: Trigger, inputs: Mapping[str, str] | None = None) -> str:
    used = [name.lower() for name in used_placeholders(template)]
    given = {INPUT_PREFIX + name.lower(): value for name, value in (inputs or {}).items()}
    text = PLACEHOLDER.sub(lambda found: _value(found, trigger, given), template)
    # An agent reads a prompt that starts with a slash as one of its own commands.
    if (first := PLACEHOLDER.match(template.lstrip())) and not first[1]:
        text = f"Your task:\n\n{text}"
    parts = [text]
    if unused := [f"{name}: {value}" for name, value in given.items() if value and name not in used]:
        parts.append("\n".join(["This run was started with:", *unused]))
    # A prompt with placeholders has chosen what the agent sees. One without would leave it guessing.
    offered = {name: value for name in PLACEHOLDERS if (value := trigger.data.get(name))}
    if offered and trigger.data.keys().isdisjoint(used):
        lines = (f"{name}: {value}" for name, value in offered.items())
        parts += [_HEADING, block("\n".join(lines))]
    if body := trigger.data.get("body"):
        parts += [_BODY_HEADINGS.get(trigger.type, _HEADING), block(body)]
    return "\n\n".join(parts)


def _value(found: re.Match[str], trigger: Trigger, inputs: Mapping[str, str]) -> str:
    plain, name = found[1], found[2].lower()
    if plain:
        return found[0].removeprefix("\\")
    # An input comes from someone who may also write to the agent, so it is not outside text.
    if name in inputs:
        return inputs[name]
    value = trigger.data.get(name, "")
    return f"\n{block(value)}\n" if value and name in _LONG else one_line(value)
