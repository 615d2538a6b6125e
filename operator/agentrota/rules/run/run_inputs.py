"""An Automation's `inputs`, and the values that one run has for them."""

from collections.abc import Iterator, Mapping, Sequence

from agentrota.api.automation import AutomationSpec
from agentrota.api.inputs import Input
from agentrota.api.placeholders import INPUT_PREFIX, used_placeholders
from agentrota.api.text import clip


def values(declared: Sequence[Input], given: Mapping[str, str] | None) -> dict[str, str]:
    """The value of each input. Letter case does not matter in a name or a choice, and blank is not given."""
    typed = {name.strip().lower(): value for name, value in (given or {}).items() if value.strip()}
    found = {}
    for each in declared:
        value = typed.get(each.name.lower(), each.default or "")
        alike = (choice for choice in each.choices if choice.casefold() == value.strip().casefold())
        found[each.name] = value if value in each.choices else next(alike, value)
    return found


def refusal(declared: Sequence[Input], given: Mapping[str, str] | None) -> str | None:
    """Why a run cannot start with these values."""
    known, typed = [each.name for each in declared], [name.strip().lower() for name in given or ()]
    for name in given or ():
        if name.strip().lower() not in map(str.lower, known):
            return (
                f'There is no input "{clip(name, 100)}" (the Automation has: {", ".join(known) or "none"}).'
            )
        if typed.count(name.strip().lower()) > 1:
            return f'The input "{name}" is given twice. Give it once.'
    for each, value in zip(declared, values(declared, given).values(), strict=False):
        choices = f" Give one of: {', '.join(each.choices)}." if each.choices else ""
        if each.required and not value:
            return f'The input "{each.name}" is required.{choices} {each.description or ""}'.strip()
        if value and each.choices and value not in each.choices:
            return f'The input "{each.name}" cannot be "{clip(value, 100)}".{choices}'
        if "\0" in value:
            return f'The input "{each.name}" has a null character. Give text.'
    return None


def free_text(declared: Sequence[Input], given: Mapping[str, str] | None) -> list[str]:
    """The inputs whose values are the own words of whoever started the run."""
    found = values(declared, given)
    return [each.name for each in declared if not each.choices and found[each.name] != (each.default or "")]


def spec_errors(spec: AutomationSpec) -> Iterator[str]:
    known = [each.name.lower() for each in spec.inputs]
    starts_by_itself = spec.schedule is not None or any(
        rules != [] for rules in spec.triggers.dump().values()
    )
    for index, each in enumerate(spec.inputs):
        field = f"spec.inputs[{index}]"
        if each.name.lower() in known[:index]:
            yield f'{field} has the name "{each.name}" of another input. Rename it.'
        if each.default and each.choices and each.default not in each.choices:
            yield f"{field}.default is not one of its choices. Correct it, or add it to them."
        if each.required and not each.default and starts_by_itself:
            yield f"{field} is required, and a schedule or a trigger cannot give it. Give it a default."
    for name in used_placeholders(spec.prompt):
        if name.lower().startswith(INPUT_PREFIX) and name.lower().removeprefix(INPUT_PREFIX) not in known:
            yield f"spec.prompt uses {{{{{name}}}}}, which is not in spec.inputs. Add or correct it."


def describe(declared: Input) -> str:
    facts = [
        "required" if declared.required and not declared.default else "",
        f"default: {declared.default}" if declared.default else "",
        f"one of: {', '.join(declared.choices)}" if declared.choices else "",
    ]
    in_brackets = f" ({'; '.join(filter(None, facts))})" if any(facts) else ""
    return f"{declared.name}{in_brackets} {declared.description or ''}".strip()
