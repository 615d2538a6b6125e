import json
import sys
import tomllib

import pytest

from tests.support.command import agentrota
from tests.support.processes import run
from tests.support.tools import ROOT

GOOD = (
    "apiVersion: agentrota.dev/v1alpha1\nkind: Automation\nmetadata: {name: good}\nspec:\n  prompt: Look.\n"
)
OTHERS = "apiVersion: example.com/v1\nkind: Automation\nspec: !Ref other\n---\n[1, 2]\n---\nplain text\n"


def refused(*args, **options):
    return agentrota(*args, check=False, **options).error


def test_a_schedule_is_previewed_across_a_clock_change():
    flags = ["--time-zone", "Europe/Berlin", "--after", "2027-03-26T00:00:00Z", "--count", 2]
    assert agentrota("schedule", "0 9 * * 1-5", *flags, "-o", "json").data == {
        "description": "At 09:00, Monday to Friday (Europe/Berlin)",
        "next": ["2027-03-26T08:00:00Z", "2027-03-29T07:00:00Z"],
    }
    assert agentrota("schedule", "weekdays", "at", "9", *flags).out.splitlines()[1:] == [
        "Fri 2027-03-26 09:00 CET    2027-03-26T08:00:00Z",
        "Mon 2027-03-29 09:00 CEST   2027-03-29T07:00:00Z",
    ]


@pytest.mark.parametrize(
    "after",
    [
        "2027-03-01",
        " 1 March 2027 ",
        "2027-03-01 00:00",
        "2027-02-28T15:00:00.000Z",
        "2027-03-01T00:00+09:00",
    ],
)
def test_after_is_read_as_people_write_it(after):
    done = agentrota("schedule", "@hourly", "-z", "asia/tokyo", "--after", after, "--count=1", "-ojson")
    assert done.data["next"] == ["2027-02-28T16:00:00Z"]


def test_a_spread_schedule_is_previewed_for_the_automation_that_is_named():
    flags = ["daily", "--after", "2027-03-01", "--count=1", "-ojson"]
    named = agentrota("-n", "team", "schedule", *flags, "--name", "nightly")
    assert (named.data["next"], named.err) == (["2027-03-01T05:18:00Z"], "")
    assert "Pass --name and --namespace" in agentrota("schedule", *flags).err


def test_a_moment_that_has_passed_says_so():
    assert agentrota("schedule", "2020-03-01 09:00").out.endswith("Nothing more is due.\n")


def test_a_bad_schedule_zone_or_start_names_the_cause():
    assert refused("schedule", "0 9 31 2 *").startswith('Schedule "0 9 31 2 *"')
    assert "IANA" in refused("schedule", "@daily", "--time-zone", "Berlin")
    assert "either way round" in refused("schedule", "@daily", "--after", "01/02/2027")


def test_validate_names_file_line_object_and_field_of_every_error(tmp_path):
    bad = GOOD.replace("good", "bad") + "  agent:\n    effort: off\n  session: {timeout: 1 hour}\n"
    never = GOOD.replace("good", "never") + "  schedule: sometimes\n"
    (path := tmp_path / "all.yaml").write_text("---\n".join([GOOD, bad, never, OTHERS]))
    done = agentrota("validate", path, tmp_path / "missing.yaml", check=False)
    starts = [
        f"{path}:13: Automation bad: spec.agent.effort: Input should be 'none', ",
        f"{path}:14: Automation bad: spec.session.timeout: must be a duration",
        f'{path}:21: Automation never: spec.schedule: Schedule "sometimes"',
        f"{tmp_path}/missing.yaml: Cannot be read: No such file",
    ]
    assert [line[: len(start)] for line, start in zip(done.out.splitlines(), starts, strict=True)] == starts
    assert "YAML reads this as false" in done.out and done.error == "Found 4 errors."


def test_validate_reads_standard_input_and_ignores_other_kinds():
    assert agentrota("validate", "-", input=f"{OTHERS}---\n{GOOD}").out == "Checked 1 object: no errors.\n"


def test_validate_warns_of_input_that_has_nothing_to_check():
    assert "no Automation" in agentrota("validate", "-", input="\n").err


def test_any_language_is_printed_in_an_ascii_locale():
    env = {"PYTHONIOENCODING": "ascii"}
    done = run("agentrota", "validate", "-", input=GOOD.replace("good", "名前"), env=env, check=False)
    assert done.stdout.startswith("-:3: Automation 名前: metadata.name: must be")


def test_the_examples_are_valid():
    assert agentrota("validate", ROOT / "examples", "-o", "json").data["checked"] >= 5


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ALIASES, "expands"),
        ("&a [*a]", "expands"),
        ("[" * 200_000, "nest"),
        (b"#" * (32 * 2**20 + 1), "32 MiB"),
        (b"\x00\x01\xff\xfe\x89PNG", "not YAML"),
        ("a: \x1b[2J", "not YAML"),
        ("a: *nowhere", "not YAML"),
        ("<<: 3", "not YAML"),
    ],
    ids=range(8),
)
def test_validate_refuses_what_would_exhaust_or_crash_it(content, cause):
    done = agentrota("validate", "-", input=content, check=False)
    assert done.code == 1 and cause in done.out


@pytest.mark.parametrize("verb", ["operator", "gateway"])
def test_a_server_with_a_bad_setting_or_no_cluster_says_so_in_a_line(verb, tmp_path):
    (config := tmp_path / "config.yaml").write_text("maxSesions: 2")
    assert "maxSesions" in refused(verb, "--config", config)
    done = agentrota(verb, check=False)
    logged = json.loads(done.err)
    assert (done.code, logged["event"]) == (1, "stopped")
    assert "no kubeconfig" in logged["error"]


def test_the_version_is_the_packages():
    expected = f"agentrota {tomllib.loads((ROOT / 'pyproject.toml').read_text())['project']['version']}\n"
    assert agentrota("version").out == agentrota("--version").out == expected


def test_a_verb_imports_only_what_it_needs():
    script = "import sys, agentrota.cli as c; sys.argv[1:] = ['schedule', '@daily']\n"
    script += "try: c.main()\nfinally: print(__import__('json').dumps(list(sys.modules)))"
    loaded = json.loads(run(sys.executable, "-c", script).stdout.splitlines()[-1])
    assert not {"kubernetes", "aiohttp", "mcp", "fastapi", "kopf"} & set(loaded)


def test_the_manual_covers_every_verb():
    verbs = [line.split()[0] for line in agentrota("--help").out.partition("Commands:\n")[2].splitlines()]
    manual = (ROOT / "docs" / "reference" / "cli.md").read_text()
    assert len(verbs) > 20 and [verb for verb in verbs if f"`{verb}" not in manual] == []


def test_the_gateway_does_not_load_the_operator():
    script = "import sys, agentrota.cli.gateway, agentrota.gateway; print('kopf' in sys.modules)"
    assert run(sys.executable, "-c", script).stdout == "False\n"
