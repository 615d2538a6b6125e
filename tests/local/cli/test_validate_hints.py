"""Manifests as people paste and type them: `validate` names the cause and the fix."""

import json

import pytest
from typer import Typer
from typer.testing import CliRunner

from agentrota.cli import validate

HEAD = "apiVersion: agentrota.dev/v1alpha1\nkind: Automation\nmetadata:\n  name: good\nspec:\n"
GOOD = HEAD + "  prompt: Look.\n"
AS_JSON = (
    '{"apiVersion": "agentrota.dev/v1alpha1", "kind": "Automation", "metadata": {"name": "good"}, '
    '"spec": {"prompt": "Look."}}'
)
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: other\n"
NBSP = "\N{NO-BREAK SPACE}"


def report(text):
    app = Typer()
    app.command()(validate.command)
    return json.loads(CliRunner().invoke(app, ["-", "-o", "json"], input=text.encode()).stdout)


def notes(text, kind):
    return [(each["line"], each.get("field"), each["message"]) for each in report(text)[kind]]


@pytest.mark.parametrize("text", [GOOD + GOOD, GOOD + CONFIG_MAP, CONFIG_MAP + "\n\n" + GOOD])
def test_two_manifests_without_a_separator_are_one_error(text):
    [(line, field, message)] = notes(text, "errors")

    assert (line, field) == (7, "apiVersion")
    assert "duplicate key (first on line 1)" in message and "---" in message


@pytest.mark.parametrize(
    ("text", "line", "field"),
    [
        (GOOD + "  'prompt': Again.\n", 7, "spec.prompt"),
        (
            GOOD + "  repositories:\n  - url: https://a/b\n    url: https://a/c\n",
            9,
            "spec.repositories[0].url",
        ),
        (
            "kind: List\nitems:\n- " + (GOOD + "  prompt: b\n").replace("\n", "\n  "),
            9,
            "items[0].spec.prompt",
        ),
        (AS_JSON.replace('"Look."', '"a", "prompt": "b"'), None, "spec.prompt"),
    ],
)
def test_a_duplicate_key_is_an_error(text, line, field):
    assert [note[:2] for note in notes(text, "errors")] == [(line, field)]


@pytest.mark.parametrize(
    ("text", "checked"),
    [
        (GOOD + "  agent:\n    <<: {model: a}\n    model: b\n", 1),
        (GOOD + "---\n" + CONFIG_MAP + "  name: again\n", 1),
        (f"{AS_JSON}\n{AS_JSON}\n", 2),
        (HEAD + "  prompt: 'Fix issue #12'\n", 1),
        (HEAD + "  prompt: |\n    Fix issue #12\n    #13 too\n", 1),
        (HEAD + "  prompt: Fix acme/api#12.  # the oldest\n  suspend: true  # for now\n  #owner: mel\n", 1),
        (HEAD + f"  prompt: Attention{NBSP}:{NBSP}lent\n", 1),
    ],
)
def test_what_only_looks_like_a_mistake_passes(text, checked):
    assert report(text) == {"checked": checked, "errors": [], "warnings": []}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("lines", "field", "lost"),
    [
        ("prompt: Fix issue #12 and add a test", "spec.prompt", "#12 and add a test"),
        ("prompt: Grüße 😀 an #general", "spec.prompt", "#general"),
        ("prompt: Count the # of issues", "spec.prompt", "# of issues"),
        ("prompt: Fix\n    issue #12", "spec.prompt", "#12"),
        ("prompt: Fix issue\n    #12 today", "spec.prompt", "#12 today"),
        ("owner: #platform\n  prompt: Look.", "spec.owner", "#platform"),
    ],
)
def test_a_value_that_a_comment_cuts_is_a_warning(lines, field, lost, newline):
    [(line, named, message)] = notes(f"\ufeff{HEAD}  {lines}\n".replace("\n", newline), "warnings")

    assert (line, named) == (6, field)
    assert message.startswith(f'ends before "{lost}"')


def test_pull_request_mode_without_a_repository_is_a_warning():
    text = GOOD + "  changes: {mode: PullRequest}\n"

    assert [note[:2] for note in notes(text, "warnings")] == [(7, "spec.changes.mode")]
    assert notes(text + "  repositories: [{url: 'https://example.com/a/b'}]\n", "warnings") == []


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (GOOD + "  schedule: */5 * * * *\n", 7, "Put it in quotes: schedule: '*/5 * * * *'"),
        (GOOD + "  schedule: * * * * *\n", 7, "cannot start with *"),
        (GOOD + "  schedule: @daily\n", 7, "Put it in quotes: schedule: '@daily'"),
        (HEAD + "  prompt: `make test` fails\n", 6, "cannot start with `"),
        (HEAD + "  prompt: {{item.title}} is new\n", 6, "cannot start with {"),
        (HEAD + "  prompt: {{item.title}}\n", 6, "cannot start with {"),
        (HEAD + "  prompt: Note: it's slow\n", 6, "prompt: 'Note: it''s slow'"),
        (f"```yaml\n{GOOD}```\n", 1, "Markdown fence"),
        (f"Here it is\n\n```yaml\n{GOOD}```\n", 3, "Markdown fence"),
        (f"{GOOD}```\n", 7, "Markdown fence"),
        (HEAD + "\tprompt: Look.\n", 6, "indented with a tab"),
        (GOOD + "  \tsuspend: true\n", 7, "indented with a tab"),
        (GOOD.replace("kind: ", f"kind:{NBSP}"), 2, "U+00A0 (no-break space)"),
        (GOOD.replace("name: ", f"name:{NBSP}"), 3, "U+00A0"),
        (GOOD.replace("  prompt", f"{NBSP}{NBSP}prompt"), 6, "U+00A0"),
        (GOOD + f" {NBSP}suspend: true\n", 7, "U+00A0"),
        (GOOD.replace("Automation", f"Automation{NBSP}"), 2, "U+00A0"),
        (GOOD.replace(" ", NBSP), 2, "U+00A0"),
        ("\N{ZERO WIDTH SPACE}" + GOOD, 1, "U+200B"),
    ],
)
def test_a_common_slip_gets_its_cause_and_its_fix(text, line, words):
    found = notes(text, "errors")

    assert line in [number for number, _, message in found if words in message], found


def aliased(first, levels, width):
    lines = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * width)}]\n" for n in range(levels))
    return f"{GOOD}a0: &a0 {first}\n{''.join(lines)}"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (aliased("x" * 100_000, levels=5, width=9), "Use fewer aliases"),
        (aliased("x", levels=900, width=1), "nests over 100 deep"),
        (AS_JSON.replace('"Look."', "[" * 900 + "]" * 900), "nests over 100 deep"),
        (AS_JSON.replace('"Look."', '{"a":' * 9000 + "1" + "}" * 9000), "nests over 100 deep"),
    ],
    ids=["long text", "a chain of aliases", "lists", "objects"],
)
def test_what_would_exhaust_memory_or_the_stack_is_refused(text, words):
    [(_, _, message)] = notes(text, "errors")

    assert words in message


def test_only_the_first_errors_of_an_object_are_listed():
    found = notes(GOOD + "".join(f"  key{n}: x\n" for n in range(5000)), "errors")

    assert [note[:2] for note in found[:-1]] == [(7 + n, f"spec.key{n}") for n in range(20)]
    assert found[-1][2] == "And 4,980 more errors."
