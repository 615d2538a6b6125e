"""Clones the run's repositories, in the only container of its pod that has the gateway token.

The outcome is uploaded before setup starts, so code from a repository cannot influence the recorded base
commits.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from agentrota.api import steps
from agentrota.api.assignments import CheckoutAssignment
from agentrota.api.step_outcomes import CheckoutOutcome
from agentrota.clients.git import GitError, is_out_of_space
from agentrota.integrations.agents.conversation import clip_output
from agentrota.integrations.agents.outcome import VOLUME_FULL
from agentrota.process.errors import StepError
from agentrota.runner.cache.archives import Archives
from agentrota.runner.checkout.clone import check_out
from agentrota.runner.diffs import base_objects
from agentrota.runner.pod import environment, resources, volume
from agentrota.runner.pod.gateway import Gateway, GatewayError
from agentrota.runner.pod.isolation import wait_for_isolation
from agentrota.runner.pod.layout import Layout
from agentrota.runner.pod.supervisor import end_strays

_AT_ONCE = 4


def handoff() -> Path:
    return Path(os.environ.get(steps.HANDOFF_VARIABLE, steps.HANDOFF), "checkout.json")


def run() -> int:
    gateway, layout = Gateway.from_environment(), Layout.from_environment()
    try:
        assignment = gateway.assignment(CheckoutAssignment)
        outcome = _check_out(assignment, layout, Archives(gateway, layout))
    except GatewayError:
        # The gateway would refuse an outcome too.
        raise
    except (StepError, OSError) as error:
        outcome = _failure(error, layout)
    # The turn may start on this outcome, so nothing that was given the credential may outlive it.
    end_strays()
    gateway.finish(outcome)
    if outcome.result != "Done":
        print(outcome.message, file=sys.stderr)
    elif assignment.setup:
        _wait_for_setup_network(gateway)
    return int(outcome.result != "Done")


def _wait_for_setup_network(gateway: Gateway) -> None:
    """Waits until setup's NetworkPolicy applies to the pod.

    Setup starts as soon as the clone's container exits.
    """
    probe = gateway.setup_network()
    if probe.required and not wait_for_isolation(gateway.address, probe.port, probe.seconds, lambda: False):
        print(steps.NOT_ISOLATED, file=sys.stderr)
        sys.exit(steps.ExitCode.NOT_ISOLATED)


def _failure(error: StepError | OSError, layout: Layout) -> CheckoutOutcome:
    # git clears up after a failed clone, so the volume need not be full any more.
    words = error.stderr if isinstance(error, GitError) else str(error)
    if resources.is_full(layout.root) or is_out_of_space(words):
        return CheckoutOutcome(result="VolumeFull", message=VOLUME_FULL)
    message = resources.explain_disk(error) if isinstance(error, OSError) else str(error)
    return CheckoutOutcome(result="CheckoutFailed", message=clip_output(message, 4096))


def _check_out(assignment: CheckoutAssignment, layout: Layout, archives: Archives) -> CheckoutOutcome:
    environment.check_files(assignment.files)
    for folder in layout.folders():
        volume.remove(folder)
    environment.create_folders(layout)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        done = list(
            pool.map(
                lambda remote: check_out(remote, assignment, layout.work, archives), assignment.repositories
            )
        )
    bases = [each.base for each in done]
    missing = [content for each in done for content in each.not_fetched]
    base_objects.preserve(layout, bases)
    if missing:
        layout.checkout_warnings.write_text("\n".join(each.summary for each in missing))
    cache = assignment.cache and assignment.cache.but(
        misses=[each.cache_miss for each in done if each.cache_miss]
    )
    if assignment.setup:
        public = [remote.but(credential=None) for remote in assignment.repositories]
        outbound = assignment.outbound.but(proxy_url=None)
        handoff().write_text(
            assignment.but(repositories=public, outbound=outbound, cache=cache).model_dump_json()
        )
    elif cache:
        archives.report(cache.misses)
    warning = "\n".join(each.message for each in missing)
    return CheckoutOutcome(result="Done", bases=bases, message=clip_output(warning, 4096))
