"""What a run gets from its Automation: the spec over the install's defaults, and its own repositories."""

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath

from agentrota.api.automation import AutomationSpec, Defaults, Repository
from agentrota.api.base import Json, duration
from agentrota.api.embedded import field_errors
from agentrota.api.run_trigger import Trigger
from agentrota.diff import globs
from agentrota.integrations.agents import providers
from agentrota.rules.automation import files
from agentrota.rules.automation.secret_access import session_refusal
from agentrota.rules.network.urls import url_errors
from agentrota.rules.run import run_inputs

_REPOSITORY = re.compile(r"([A-Za-z0-9_][-A-Za-z0-9_.]*/)+[A-Za-z0-9_.][-A-Za-z0-9_.]*")
_PROVIDER_FIELDS = ("model", "secretRef", "baseURL", "region", "project")


@dataclass(frozen=True)
class Problem:
    reason: str
    message: str


def resolve(spec: AutomationSpec, defaults: Defaults) -> AutomationSpec:
    base = defaults.written()
    if not base:
        return spec
    # One agent's model, address and key are of no use to another, and neither are one provider's.
    if "type" in spec.agent.model_fields_set and spec.agent.type != defaults.agent.type:
        base.pop("agent", None)
    elif spec.agent.provider not in (None, providers.provider_of(defaults.agent)):
        base["agent"] = {
            name: value for name, value in base.get("agent", {}).items() if name not in _PROVIDER_FIELDS
        }
    return AutomationSpec.model_validate(_overlay(base, spec.written()))


def _overlay(base: Json, over: Json) -> Json:
    merged = base | over
    for key in base.keys() & over.keys():
        # A Secret's name and its key belong together.
        if (
            isinstance(over[key], dict)
            and isinstance(base[key], dict)
            and key not in ("secretRef", "signingKeyRef")
        ):
            merged[key] = _overlay(base[key], over[key])
    return merged


def is_wildcard(repository: Repository) -> bool:
    return repository.url.endswith("/*")


def route(repositories: list[Repository], trigger: Trigger) -> list[Repository] | Problem:
    """A card picks one repository. An event fills in a wildcard, and keeps the others beside it."""
    fixed = [each for each in repositories if not is_wildcard(each)]
    wildcards = [each for each in repositories if is_wildcard(each)]
    if not repositories or (not wildcards and trigger.type != "Card"):
        return repositories
    if not trigger.repository:
        if fixed and (trigger.type != "Card" or len(repositories) == 1):
            return fixed
        return Problem(
            "NoRepository",
            "The trigger names no repository, so there is no way to choose one of spec.repositories. "
            "Use an issue or a pull request, or list exactly one repository by its whole URL.",
        )
    named = [each for each in fixed if _ends_with(each.url, trigger.repository)]
    filled = [] if named else [found for each in wildcards if (found := _filled(each, trigger.repository))]
    if not named and not filled:
        return Problem(
            "NoMatchingRepository",
            f"None of spec.repositories is {trigger.repository}. Add it, or narrow when.repositories.",
        )
    if trigger.type == "Card":
        return [*named, *filled][:1]
    return [*filled[:1], *(each for each in fixed if not filled or each.folder != filled[0].folder)]


def is_of_subject(trigger: Trigger, repository: Repository) -> bool:
    """Whether the run's subject is in this repository."""
    return bool(trigger.repository and _ends_with(repository.url, trigger.repository))


def is_about(trigger: Trigger, repository: Repository) -> bool:
    """Whether the run is about a pull request of this repository."""
    return bool(trigger.pull_request) and is_of_subject(trigger, repository)


def named_repository(repositories: list[Repository], name: str) -> Repository | None:
    """The one that is OWNER/NAME, with a wildcard filled in."""
    found = route(repositories, Trigger(type="Card").but(repository=name))
    return next(iter(found), None) if isinstance(found, list) else None


def target_branch(trigger: Trigger, repository: Repository) -> str | None:
    """What is checked out and applied to. None is the remote's HEAD."""
    return (trigger.base_branch if is_about(trigger, repository) else None) or repository.branch


def _ends_with(url: str, path: str) -> bool:
    return url.rstrip("/").lower().removesuffix(".git").endswith((f"/{path.lower()}", f":{path.lower()}"))


def _filled(wildcard: Repository, repository: str) -> Repository | None:
    owner, _, name = repository.rpartition("/")
    stem = wildcard.url.removesuffix("/*")
    if not _REPOSITORY.fullmatch(repository) or not name.strip(".") or not _ends_with(stem, owner):
        return None
    folder = wildcard.name or (f"_{name}" if name.startswith(".") else name)
    return wildcard.but(url=f"{stem}/{name}", name=folder)


def watched_repository(spec: AutomationSpec, name: str | None) -> Repository | None:
    found = next((each for each in spec.repositories if name in (None, each.folder)), None)
    return None if found is None or is_wildcard(found) else found


def spec_problem(spec: AutomationSpec, *, with_agent: bool = True) -> Problem | None:
    """What the schema cannot see, in a resolved spec. Only a change to the spec fixes it."""
    return next((Problem("InvalidSpec", message) for message in _problems(spec, with_agent)), None)


def _problems(spec: AutomationSpec, with_agent: bool) -> list[str]:
    problems = [str(error) for error in islice(field_errors(spec.written()), 1)]
    problems += providers.provider_errors(spec.agent) if with_agent else []
    if refusal := session_refusal(spec):
        problems.append(refusal)
    folders = [each.folder for each in spec.repositories if not is_wildcard(each)]
    for folder in folders:
        if folders.count(folder) > 1:
            problems.append(f'Two of spec.repositories have the folder "{folder}". Give one a name.')
        if folder.lower() in ("", ".", "..", ".git"):
            problems.append(f'"{folder}" cannot be a folder. Give that one of spec.repositories a name.')
    for index, rule in enumerate(spec.triggers.files):
        if watched_repository(spec, rule.repository) is None:
            problems.append(
                f"spec.triggers.files[{index}] has no repository to watch. "
                f"Set its repository to one of spec.repositories ({', '.join(folders) or 'there is none'})."
            )
        try:
            files.matching(rule.paths, [])
        except globs.GlobError as error:
            problems.append(f"spec.triggers.files[{index}].paths: {error}")
    for index, file in enumerate(spec.session.files):
        path = PurePosixPath(file.path)
        if path.is_absolute() or not path.parts or {"..", ".git"} & set(path.parts):
            problems.append(
                f"spec.session.files[{index}].path must lie in the working folder and outside .git, "
                "such as config/.env."
            )
    problems += url_errors(spec.session.network.urls, "spec.session.network.urls")
    for index, variable in enumerate(spec.session.env):
        if variable.value and variable.value_from:
            problems.append(f"spec.session.env[{index}] has both value and valueFrom. Remove one.")
    problems += [*_service_problems(spec), *_check_problems(spec), *run_inputs.spec_errors(spec)]
    problems += _forge_problems(spec)
    for field, text in (("timeout", spec.session.timeout), ("startTimeout", spec.session.start_timeout)):
        if duration(text).total_seconds() < 1:
            problems.append(f"spec.session.{field} must be at least 1s.")
    return problems


def _service_problems(spec: AutomationSpec) -> list[str]:
    problems, services = [], spec.session.services
    for index, service in enumerate(services):
        field, earlier = f"spec.session.services[{index}]", services[:index]
        if service.name in (each.name for each in earlier):
            problems.append(f'{field} has the name "{service.name}" of another service. Rename it.')
        if service.port and service.port in (each.port for each in earlier):
            problems.append(f"{field} has the port of another service, and they share localhost. Change it.")
        if any(variable.value and variable.value_from for variable in service.env):
            problems.append(f"{field}.env has a variable with both value and valueFrom. Remove one.")
    return problems


def _forge_problems(spec: AutomationSpec) -> list[str]:
    problems = []
    if spec.outputs.dump() and not any(each.secret_ref for each in spec.repositories):
        problems.append(
            "spec.outputs are posted with a repository's credential. Add spec.repositories with a secretRef."
        )
    for index, rule in enumerate(spec.triggers.events):
        if rule.when.command and not all(kind.endswith(".comment.created") for kind in rule.types):
            problems.append(
                f"spec.triggers.events[{index}].when.command matches only comments. "
                "Give its other types a rule of their own."
            )
        if rule.when.command and not (
            rule.when.strangers or any(each.secret_ref for each in spec.repositories)
        ):
            problems.append(
                f"spec.triggers.events[{index}].when.command needs to ask the forge who has write access. "
                "Add spec.repositories with a secretRef."
            )
    return problems


def _check_problems(spec: AutomationSpec) -> list[str]:
    problems = []
    if spec.verify.checks and (not spec.repositories or spec.changes.mode == "Ignore"):
        problems.append(
            "spec.verify.checks would never run, because no changes are recorded. "
            "Add spec.repositories and leave spec.changes.mode other than Ignore, or remove the checks."
        )
    for index, check in enumerate(spec.verify.checks):
        if not check.run.strip():
            problems.append(
                f"spec.verify.checks[{index}].run is empty, so it would always pass. Write a command."
            )
        if check.timeout and duration(check.timeout).total_seconds() < 1:
            problems.append(f"spec.verify.checks[{index}].timeout must be at least 1s.")
    try:
        globs.matcher(spec.changes.protected_paths)
    except globs.GlobError as error:
        problems.append(f"spec.changes.protectedPaths: {error}")
    return problems
