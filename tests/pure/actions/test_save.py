import pytest

from agentrota.actions.errors import ActionError
from agentrota.actions.save import checked_spec
from agentrota.api import names
from agentrota.api.automation import Defaults
from agentrota.cli import spec_errors


def test_a_spec_that_could_never_be_ready_is_not_saved():
    with pytest.raises(ActionError, match=r"files\[0\] has no repository to watch"):
        checked_spec("look", {"prompt": "Look.", "triggers": {"files": [{"paths": ["docs/**"]}]}})


def test_the_installs_defaults_may_complete_the_agent():
    spec = {"prompt": "Look.", "agent": {"type": "OpenCode", "secretRef": {"name": "model"}}}
    agent = {"type": "OpenCode", "model": "own", "baseURL": "https://models.example.com/v1"}
    assert checked_spec("look", spec, Defaults.model_validate({"agent": agent})) == spec
    assert checked_spec("look", spec) == spec
    with pytest.raises(ActionError, match="no default model"):
        checked_spec("look", spec, Defaults())


def test_saving_and_validate_refuse_an_automation_that_follows_itself():
    spec = {"prompt": "Look.", "triggers": {"after": [{"automation": "look"}]}}
    assert checked_spec("other", spec) == spec
    with pytest.raises(ActionError, match="follow itself: look after look"):
        checked_spec("look", spec)
    manifest = {
        "apiVersion": names.API_VERSION,
        "kind": "Automation",
        "metadata": {"name": "look"},
        "spec": spec,
    }
    assert [each.field for each in spec_errors.problems(manifest)] == ["spec.triggers.after"]
