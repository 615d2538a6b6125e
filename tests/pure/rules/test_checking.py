"""What each step of checking does to a run. Every status is held to the life cycle's table."""

import random

import pytest

from agentrota.api import phases
from agentrota.api.changes import FileGroup
from agentrota.api.run import Decision, Message
from agentrota.api.step_outcomes import StepReport
from agentrota.diff.files import REGULAR, File, Version
from agentrota.diff.holds import file_holds
from agentrota.integrations.channels import notice_for
from agentrota.mcp.views import of_run
from agentrota.prompt import prompts
from agentrota.rules.automation.secret_access import secret_uses
from agentrota.rules.run import check_results, checking, lifecycle, outcomes, review, step_table
from agentrota.rules.run.pod_summaries import JobSummary, PodSummary, summarize_pod
from agentrota.rules.run.settings import spec_problem
from agentrota.rules.run.step_results import MAX_ATTEMPTS, StepResult
from tests.support.samples import NOW, run

COMPLETE, FAILED = (JobSummary("job", "uid", "run", "run-uid", state) for state in ("Complete", "Failed"))
DIGEST = "sha256:" + "1" * 64
SETTINGS = {
    "prompt": "Work.",
    "repositories": [{"url": "https://example.com/acme/api"}],
    "verify": {"checks": [{"name": "tests", "run": "make test"}]},
    "changes": {"mode": "PullRequest"},
}


class CheckedRun:
    def __init__(self, **settings):
        self.run, self.cost_limit = run(status={"phase": "Queued", "settings": SETTINGS | settings}), None
        self.store(lifecycle.begin(self.run, NOW, has_volume=False))
        self.checks_out()

    @property
    def status(self):
        return self.run.status

    @property
    def key(self):
        return self.status.progress.active_step.key

    @property
    def prompt(self):
        return prompts(self.run, self.status.settings).new

    def store(self, status):
        before, after = (
            phases.RunState(each.phase, each.reason, each.changes and each.changes.state)
            for each in (self.status, status)
        )
        assert phases.violation(before, after) is None
        self.run = self.run.but(status=status)
        return self

    def ends(self, job=COMPLETE, pod=None, **report):
        rule = {
            "checkout": outcomes.after_checkout,
            "precondition": checking.after_precondition,
            "turn": outcomes.after_turn,
            "fresh-checkout": checking.after_fresh_checkout,
            "checks": lambda *given: checking.after_checks(*given[:3], self.cost_limit, NOW),
        }[step_table.step_of(self.key).name]
        return self.store(
            rule(self.run, self.key, StepResult(job, pod, StepReport.model_validate(report)), NOW)
        )

    def checks_out(self):
        return self.ends(outcome={"step": "checkout", "result": "Done"})

    def changes(self, digest="one", result="Done", files=2):
        outcome = {"step": "session", "result": result, "fileCount": files}
        return self.ends(claimed=True, outcome=outcome, changesDigest=digest if files else None)

    def exits(self, code, output="5 tests failed"):
        command = {"name": "tests", "exitCode": code, "output": output, "message": f"exited with code {code}"}
        return self.ends(claimed=True, outcome={"step": "checks", "result": "Done", "commands": [command]})

    def is_evicted(self):
        return self.ends(FAILED, PodSummary("pod", started=True, disrupted=True), claimed=True)

    def follow_up(self, has_volume=True):
        self.run = self.run.but(
            spec=self.run.spec.but(messages=[*self.run.spec.messages, Message(text="Go on.")])
        )
        self.store(lifecycle.without_session(self.run, NOW))
        return self.store(lifecycle.begin(self.run, NOW, has_volume=has_volume))


def test_a_failure_goes_back_as_outside_text_until_the_retries_are_used_and_a_follow_up_gets_new_ones():
    checked = CheckedRun()
    for turn in (2, 3):
        checked.changes(f"diff-{turn}").checks_out().exits(1)
        assert checked.key == f"turn-{turn}-1"
        assert "<outside-text-" in checked.prompt and checked.prompt.count("5 tests failed") == 1
        assert "A person" not in checked.prompt

    status = checked.changes().checks_out().exits(1).status

    assert (status.phase, status.reason, status.changes.state) == ("Failed", "ChecksFailed", "PendingReview")
    assert lifecycle.without_session(checked.run, NOW) == status == review.decide(checked.run, NOW)
    assert "Checks failed: tests." in notice_for("Failure", checked.run).actions
    assert "5 tests failed" in checked.follow_up().prompt
    assert checked.changes().checks_out().exits(1).key == "turn-5-1"


def test_a_failed_diff_that_a_person_put_in_a_pull_request_is_checked_again_after_a_follow_up():
    checked = CheckedRun(verify=SETTINGS["verify"] | {"retries": 0}).changes().checks_out().exits(1)
    group = FileGroup(
        state="Proposed", diff="turn-1-1", indexes="0-1", commit="abc", url="https://example.com/1"
    )
    checked.store(checked.status.but(changes=checked.status.changes.but(state="Proposed", files=[group])))
    same = {"fileCount": 2, "stillProposed": [{"url": group.url, "indexes": "0-1"}]}

    checked.follow_up().ends(
        claimed=True, changesDigest="one", outcome={"step": "session", "result": "Done", **same}
    )

    assert (checked.status.changes.state, checked.status.reason) == ("Proposed", "Checking")


def test_the_failure_of_a_discarded_diff_is_not_reported_with_a_later_result():
    checked = CheckedRun(verify=SETTINGS["verify"] | {"retries": 0}).changes().checks_out().exits(1)
    discard = Decision.model_construct(action="Discard", digest="one", by="dev")
    checked.run = checked.run.but(spec=checked.run.spec.but(decisions=[discard]))

    status = checked.store(review.decide(checked.run, NOW)).follow_up().changes(files=0).status

    assert (status.phase, check_results.summary(status)) == ("Succeeded", None)


def test_a_step_does_not_wait_for_a_service_that_ignores_its_signal_to_end():
    status = {
        "phase": "Running",
        "initContainerStatuses": [{"name": "service-db", "state": {"running": {}}}],
        "containerStatuses": [{"name": "session", "state": {"terminated": {"exitCode": 0}}}],
    }
    pod = summarize_pod(
        {"metadata": {"name": "pod", "labels": {"agentrota.dev/step": "session"}}, "status": status}
    )
    assert (pod.outlived, pod.succeeded, pod.service) == (True, True, "")


@pytest.mark.parametrize(("globs", "opens"), [([], True), (["test/**"], False)])
def test_a_protected_path_keeps_work_that_passed_from_a_pull_request_and_mcp_says_both(globs, opens):
    holds = file_holds([File("api", None, Version(b"test/a", REGULAR, b"text"), [], b"")], globs)
    outcome = {"step": "session", "result": "Done", "fileCount": 1, "holds": holds}

    checked = CheckedRun().ends(claimed=True, changesDigest="one", outcome=outcome).checks_out().exits(0)

    shown = of_run(checked.run)
    assert review.needs_pull_request(checked.status) is opens
    assert (shown["checksSummary"], shown["checks"][0]["state"]) == ("Checks passed: tests.", "Passed")
    assert ("Protected paths changed (test/a)" in str(shown["changes"])) is not opens


def test_a_cost_limit_forbids_a_retry():
    checked = CheckedRun()
    checked.cost_limit = "This run has cost $3.00."

    status = checked.changes().checks_out().exits(1).status

    assert (status.reason, status.turn) == ("ChecksFailed", 1) and checked.cost_limit in status.message


def test_a_result_counts_only_for_its_digest():
    checked = CheckedRun().changes("one").checks_out().exits(0)
    assert check_results.caution(checked.status, 2) is None
    assert "not on only some" in check_results.caution(checked.status, 1)

    assert checked.follow_up().changes("one").status.phase == "Succeeded"
    status = checked.follow_up().changes("two", "Question").status

    assert (check_results.verdict(status), status.checks) == ("Unchecked", None)
    assert check_results.caution(status, 2) == "The checks have not run on these changes."


@pytest.mark.parametrize(("code", "reason"), [(0, "NothingToReport"), (1, "ChecksFailed")])
def test_an_agent_cannot_skip_the_checks_by_having_nothing_to_report(code, reason):
    checked = CheckedRun(verify=SETTINGS["verify"] | {"retries": 0})
    assert checked.changes(result="NothingToReport").checks_out().exits(code).status.reason == reason


def test_a_check_that_kills_the_runner_has_not_passed():
    status = (
        CheckedRun().changes().checks_out().ends(FAILED, PodSummary("pod", started=True), claimed=True).status
    )
    assert (status.reason, check_results.verdict(status)) == ("ChecksFailed", "Unchecked")


def test_evicted_checks_start_again_on_a_new_volume_a_bounded_number_of_times():
    checked, volumes = CheckedRun().changes(), set()
    for _ in range(MAX_ATTEMPTS):
        volumes.add(step_table.claim_name(checked.status, checked.key))
        checked.checks_out().is_evicted()

    assert checked.status.reason == "JobLost"
    assert len(volumes - {checked.status.progress.worktree.volume}) == MAX_ATTEMPTS


@pytest.mark.parametrize(
    ("code", "expected"),
    [(0, ("Running", None)), (1, ("Skipped", "NothingToDo")), (2, ("Failed", "PreconditionFailed"))],
)
def test_the_preconditions_exit_code_decides_and_no_follow_up_runs_it_again(code, expected):
    checked = CheckedRun(precondition="! npm outdated").exits(code, "left-pad is old")
    assert (checked.status.phase, checked.status.reason) == expected

    if code == 0:
        assert checked.prompt.startswith("Work.") and "left-pad is old" in checked.prompt
        checked.changes(files=0)
    assert checked.follow_up(has_volume=False).checks_out().key == "turn-2-1"


@pytest.mark.parametrize("seed", range(40))
def test_whatever_happens_only_a_diff_that_passed_goes_to_a_pull_request(seed):
    chance, checked, passed = random.Random(seed), CheckedRun(), set()
    for _ in range(30):
        if checked.key is None:
            digest = checked.status.changes.digest if checked.status.changes else None
            assert not review.needs_pull_request(checked.status) or digest in passed
            assert checked.status.phase != "Succeeded" or digest in {None, *passed}
            checked.follow_up()
        elif chance.random() < 0.1:
            checked.is_evicted()
        elif checked.key.startswith("turn"):
            result = chance.choice(["Done", "Done", "NothingToReport", "Question", "AgentFailed"])
            checked.changes(chance.choice("abcdef"), result, chance.choice([0, 2, 2, 2]))
        elif checked.key.startswith("checks"):
            code = chance.choice([0, 1, 1])
            passed |= set() if code else {checked.status.changes.digest}
            checked.exits(code)
        else:
            checked.checks_out()


def test_only_a_turn_has_the_model_and_no_step_with_untrusted_code_has_a_credential_or_an_open_network():
    steps = [*step_table.STEPS.values(), step_table.SALVAGE]

    assert [step for step in steps if step.model or "changes" in step.records] == [
        step_table.TURN,
        step_table.SALVAGE,
    ]
    assert not step_table.SALVAGE.model
    assert [
        step.name for step in steps if step.untrusted and (step.git_credential or not step.isolated)
    ] == []


@pytest.mark.parametrize(
    ("glob", "old", "new", "held"),
    [
        ("test/**", None, "test/.hidden/a", True),
        (" ./test/ ", "test/a", "moved/a", True),
        ("api/package.json", "package.json", None, True),
        ("**/*.js", None, "node_modules/a.js", True),
        ("test/**", None, "tests/a", False),
    ],
)
def test_a_protected_path_is_held_however_it_changes(glob, old, new, held):
    old, new = (path and Version(path.encode(), REGULAR, b"text") for path in (old, new))
    holds = file_holds([File("api", old, new, [], b"api/")], [glob])
    assert [(each.reason, each.indexes) for each in holds] == [("ProtectedPath", "0")] * held


SECRET = {"name": "A", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}
SERVICE = {"name": "db", "image": "postgres", "port": 5432, "env": [SECRET]}


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"repositories": []}, "would never run"),
        ({"changes": {"mode": "Ignore"}}, "would never run"),
        ({"verify": {"checks": [{"name": "a", "run": " \n"}]}}, "would always pass"),
        ({"session": {"services": [SERVICE, SERVICE | {"name": "other"}]}}, "port of another service"),
        (
            {"session": {"services": [SERVICE | {"resources": {"limit": {}}}]}},
            "resources.limit is no known field",
        ),
        (
            {"session": {"services": [SERVICE]}, "secretAccess": "Restricted"},
            'give Secret "db" to the session',
        ),
    ],
)
def test_a_spec_that_cannot_work_is_refused_with_the_cause(settings, said):
    assert said in spec_problem(run(status={"settings": SETTINGS | settings}).status.settings).message


def test_a_services_secret_is_needed_to_start():
    spec = run(status={"settings": SETTINGS | {"session": {"services": [SERVICE]}}}).status.settings
    assert [(each.secret, each.needed_to_start) for each in secret_uses(spec)] == [("db", True)]


def test_a_discard_during_the_checks_is_not_lost_to_a_retry():
    checked = CheckedRun().changes(DIGEST).checks_out()
    discard = Decision(action="Discard", digest=DIGEST, by="dev")
    checked.run = checked.run.but(spec=checked.run.spec.but(decisions=[discard]))

    assert (checked.exits(1).status.reason, checked.status.turn) == ("ChecksFailed", 1)
    assert checked.store(review.decide(checked.run, NOW)).status.changes.state == "Discarded"
