"""Which parts of a spec the form shows. Whatever is not listed here is kept as it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

from agentrota.api.base import Json
from agentrota.api.network import Method
from agentrota.api.outputs import OUTPUT_KINDS
from agentrota.api.remote import Forge
from agentrota.api.session import Effort, ModelProvider
from agentrota.api.triggers import EventType
from agentrota.console.form import controls as c


@dataclass(frozen=True)
class FormField:
    path: str
    label: str
    control: c.Control = c.LINE
    hint: str = ""
    example: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)
    rare: bool = False
    """In a row, folded away until it has a value or an error."""


@dataclass(frozen=True)
class Group:
    """A list in the spec. Its rows are of one kind, or of several that are told apart by their key."""

    path: str
    kinds: Mapping[str, tuple[FormField, ...]]
    titles: Mapping[str, str]

    def kind_of(self, item: Json) -> str:
        return next((kind for kind in self.kinds if kind in item), next(iter(self.kinds)))


def _group(path: str, title: str, *fields: FormField) -> Group:
    return Group(path, {"": fields}, {"": title})


def _secret(path: str, label: str, example: str, hint: str = "") -> FormField:
    return FormField(
        path, label, c.SECRET, f"{hint} A Secret's NAME or NAME/KEY, not its value.".strip(), example
    )


def _choice(path: str, label: str, choices: Mapping[str, str], usual: str = "") -> FormField:
    """The install may have another default than the usual one."""
    default = f"Default (usually: {choices[usual]})" if usual else "Default"
    return FormField(path, label, c.SELECT, choices={"": default, **choices})


def _words(path: str, label: str, example: str) -> FormField:
    return FormField(
        path,
        label,
        c.WORDS,
        'Separate several with commas. Quote one that has a comma: "a, b".',
        example,
        rare=True,
    )


WEBHOOK = "triggers.webhook"
# Check boxes for parts of the spec that may be present and empty. The fields below one need it ticked.
SWITCHES = (WEBHOOK, "session.cache", *(f"outputs.{kind}" for kind in (*OUTPUT_KINDS, "status")))
_APPROVAL = {"Required": "Wait for a person", "Automatic": "Post at once"}
_BLOCKED = {"Skip": "Skip the run", "Queue": "Queue the run"}
_CHANGES = {"Review": "Wait for review", "PullRequest": "Open a pull request", "Ignore": "Drop them"}
PULL_REQUEST = "changes.pullRequest"
_PENDING = {"Replace": "Replace them", "Skip": "Skip the run", "Keep": "Keep both"}
_TARGETS = {"Base": "The repository's branch", "Subject": "The branch of the event's pull request"}
_MEMORY = {"Read": "Read it", "None": "Do not read it", "Refresh": "Update it"}

_PLAIN = (
    FormField("prompt", "Prompt", c.TEXT, "Use {{inputs.NAME}}, {{item.title}}, {{event_url}} and the like."),
    FormField("owner", "Owner", hint="Whose inbox gets results. Empty: everyone's."),
    FormField(
        "schedule", "When", hint="Words, cron or one moment. Empty: no schedule.", example="weekdays at 9"
    ),
    FormField("timeZone", "Time zone", c.ZONE, example="UTC"),
    FormField("suspend", "Paused: only manual runs start", c.CHECK),
    FormField(WEBHOOK, "Start on a POST to a secret URL", c.CHECK),
    FormField(f"{WEBHOOK}.passBody", "Give the request's body to the agent", c.CHECK),
    _secret(f"{WEBHOOK}.secretRef", "Secret with the URL's token", "hook", "Empty: one is made for you."),
    _choice(
        "agent.type",
        "Agent",
        {
            "ClaudeCode": "Claude Code",
            "Codex": "Codex",
            "OpenCode": "OpenCode",
            "ACP": "An ACP agent",
            "Command": "A command",
        },
        "ClaudeCode",
    ),
    FormField(
        "agent.command", "Command", c.COMMAND, "A command gets the prompt on stdin.", "./report.sh --short"
    ),
    _choice("agent.provider", "Provider", {provider: provider for provider in get_args(ModelProvider)}),
    FormField("agent.region", "Region", hint="For Bedrock and Vertex.", example="us-east-1"),
    FormField("agent.project", "Project", hint="For Vertex.", example="acme-agents"),
    _secret("agent.secretRef", "Secret with the API key", "anthropic"),
    FormField(
        "agent.baseURL", "API address", hint="Empty: the provider's own.", example="https://llm.example.com"
    ),
    FormField("agent.model", "Model", hint="Empty: the default."),
    _choice("agent.effort", "Effort", {effort: effort for effort in get_args(Effort)}),
    _choice("changes.mode", "Changed files", _CHANGES, "Review"),
    _choice("changes.whenPending", "While earlier changes are undecided", _PENDING, "Keep"),
    _choice("changes.target", "Work on", _TARGETS, "Base"),
    FormField("changes.commit.author", "Commit author", example="Rota <rota@example.com>"),
    FormField("changes.commit.signOff", "Add Signed-off-by", c.CHECK),
    _secret("changes.commit.signingKeyRef", "Secret with an SSH key to sign with", "signing"),
    FormField(
        f"{PULL_REQUEST}.titlePrefix", "Title prefix", hint="Empty: the Automation's name.", example="fix:"
    ),
    FormField(f"{PULL_REQUEST}.branchPrefix", "Branch prefix", example="agentrota/"),
    _words(f"{PULL_REQUEST}.labels", "Labels to add", "dependencies"),
    _words(f"{PULL_REQUEST}.reviewers", "Reviewers", "octocat, acme/platform"),
    FormField(f"{PULL_REQUEST}.draft", "Open as a draft", c.CHECK),
    FormField(f"{PULL_REQUEST}.followUp.ci", "Fix failed CI", c.CHECK),
    FormField(f"{PULL_REQUEST}.followUp.reviews", "Make the changes that reviews ask for", c.CHECK),
    FormField(f"{PULL_REQUEST}.followUp.conflicts", "Resolve conflicts", c.CHECK),
    FormField(f"{PULL_REQUEST}.followUp.maxRounds", "Follow up at most this often", c.WHOLE, example="2"),
    FormField("outputs.comment", "Comment on the issue or pull request", c.CHECK),
    _choice("outputs.comment.approval", "Comments", _APPROVAL, "Required"),
    FormField("outputs.review", "Review the pull request", c.CHECK),
    _choice("outputs.review.approval", "Reviews", _APPROVAL, "Required"),
    FormField("outputs.issue", "File issues", c.CHECK),
    _choice("outputs.issue.approval", "Issues", _APPROVAL, "Required"),
    FormField("outputs.issue.max", "Most issues in a run", c.WHOLE, example="3"),
    _words("outputs.issue.labels", "Labels of a new issue", "triage"),
    FormField("outputs.labels", "Label the issue or pull request", c.CHECK),
    _choice("outputs.labels.approval", "Labelling", _APPROVAL, "Required"),
    _words("outputs.labels.allow", "Labels to choose from", "bug, question"),
    FormField("outputs.status", "Show the run's progress on the pull request", c.CHECK),
    FormField("session.setup", "Setup", c.TEXT, "A bash script that runs after the checkout.", "npm ci"),
    FormField("session.cache", "Start from a snapshot of the checkout and setup", c.CHECK),
    FormField(
        "session.cache.keyFiles",
        "Run setup again when these change",
        c.LINES,
        "One on each line.",
        "package-lock.json",
    ),
    FormField("session.cache.maxAge", "Keep a snapshot for", example="7d"),
    FormField(
        "precondition",
        "Precondition",
        c.TEXT,
        "Exit 0 starts the agent, and 1 skips the run.",
        "! npm outdated",
    ),
    FormField("verify.retries", "Times that a failed check goes back to the agent", c.WHOLE, example="2"),
    FormField("changes.protectedPaths", "Protected paths", c.LINES, "One glob on each line.", "test/**"),
    _choice("session.network.mode", "Agent's network", {"None": "None", "Internet": "Internet"}, "None"),
    FormField(
        "session.network.urlSets", "URL sets", c.WORDS, "Lists in the chart's urlSets.", "python, node"
    ),
    FormField("session.timeout", "Time limit for a turn", example="1h30m"),
    FormField("gracePeriod", "Start at most this late", example="12h"),
    FormField("limits.costPerRunUSD", "Cost limit for a run, in USD", c.DOLLARS, example="2.50"),
    FormField("limits.costPerDayUSD", "Cost limit for a day, in USD", c.DOLLARS, example="20"),
    _choice("whenBusy", "While a run is open", _BLOCKED),
    _choice("whenFull", "While all sessions are in use", _BLOCKED),
    _choice("secretAccess", "Secrets", {"Full": "Any", "Restricted": "Only as each one's only-for allows"}),
    _choice("memory", "The namespace's memory", _MEMORY),
    FormField("limits.consecutiveFailures", "Stop after failures in a row", c.WHOLE, example="5"),
)

_FORGES = {"": "Default (by the host's name)"} | {name: name for name in get_args(Forge)}
_FETCH = {
    "": "Default (try)",
    "Try": "Try, and warn if they cannot be fetched",
    "Require": "Require them",
    "Skip": "Skip them",
}

_GROUPS = (
    _group(
        "repositories",
        "Repository",
        FormField("url", "URL", example="https://github.com/acme/api"),
        FormField("branch", "Branch", hint="Empty: the default branch.", example="main"),
        FormField("secretRef.name", "Secret with the git credential", c.SECRET_NAME, example="git"),
        FormField("name", "Folder", hint="Empty: the end of the URL.", example="api", rare=True),
        FormField("forge", "Git host's product", c.SELECT, choices=_FORGES, rare=True),
        FormField("apiURL", "Git host's API address", hint="Empty: derived from the URL.", rare=True),
        FormField("submodules", "Submodules", c.SELECT, choices=_FETCH, rare=True),
        FormField("lfs", "Git LFS files", c.SELECT, choices=_FETCH, rare=True),
        FormField("depth", "Commits to fetch", c.WHOLE, "Empty: all.", "1", rare=True),
        FormField(
            "paths", "Folders to check out", c.LINES, "One on each line. Empty: all.", "web", rare=True
        ),
    ),
    _group(
        "inputs",
        "Input",
        FormField("name", "Input's name", example="version"),
        FormField("description", "Description"),
        FormField("default", "Default value"),
        FormField("required", "Required", c.CHECK),
        _words("choices", "Choices", "staging, production"),
    ),
    _group(
        "verify.checks",
        "Check",
        FormField("name", "Check's name", example="tests"),
        FormField("run", "Script", c.TEXT, "It passes if it exits with 0.", "npm test"),
        FormField("timeout", "Check's time limit", example="20m", rare=True),
    ),
    _group(
        "session.services",
        "Service",
        FormField("name", "Service's name", example="postgres"),
        FormField("image", "Image", example="registry.example.com/postgres:17"),
        FormField("port", "Port", c.WHOLE, "The step starts once it answers.", "5432"),
        FormField("command", "Service's command", c.COMMAND, "Empty: the image's own.", rare=True),
    ),
    _group(
        "session.network.urls",
        "Allowed URL",
        FormField(
            "url", "Address", hint="It allows everything below it.", example="https://npm.example.com/"
        ),
        _secret("secretRef", "Secret with a token or login", "npm"),
        FormField(
            "methods",
            "Methods (none: GET and HEAD)",
            c.CHECKS,
            choices={name: name for name in get_args(Method)},
            rare=True,
        ),
    ),
    _group(
        "triggers.events",
        "Event",
        FormField("types", "Events", c.CHECKS, choices={name: name for name in get_args(EventType)}),
        _secret("secretRef", "Secret that the sender signs with", "github-signing"),
        FormField("cooldown", "Cooldown for one subject", example="5m"),
        _words("when.repositories", "Only these repositories", "acme/api, acme/web"),
        _words("when.projects", "Only these Linear or Sentry projects", "backend"),
        _words("when.actors", "Only these people", "octocat"),
        _words("when.ignoreActors", "Never these people", "dependabot[bot]"),
        _words("when.labels", "Only with one of these labels", "bug, urgent"),
        _words("when.priorities", "Only these priorities or levels", "urgent, high"),
        FormField("when.command", "Only comments that start with", example="/review", rare=True),
        FormField("when.forks", "Include pull requests from forks", c.CHECK, rare=True),
        FormField("when.strangers", "Include people without write access", c.CHECK, rare=True),
        FormField("when.drafts", "Include drafts", c.CHECK, rare=True),
    ),
    _group(
        "triggers.boards",
        "Board",
        FormField("board", "GitHub project, as OWNER/NUMBER", example="acme/3"),
        FormField("column", "Start when a card enters", example="Ready"),
        _secret("secretRef", "Secret with the GitHub token", "github"),
        FormField("moveTo.started", "Move it when started to", example="In progress", rare=True),
        FormField("moveTo.inReview", "Move it for review to", example="In review", rare=True),
        FormField("moveTo.failed", "Move it on failure to", example="Blocked", rare=True),
        _words("when.repositories", "Only these repositories", "acme/api, acme/web"),
        FormField("includeExisting", "Include cards that are there already", c.CHECK, rare=True),
    ),
    _group(
        "triggers.files",
        "File change",
        FormField("paths", "Paths", c.LINES, "One glob on each line.", "docs/**"),
        FormField("repository", "Repository's folder", hint="Empty: the first.", example="api"),
        FormField("interval", "Look every", example="1m"),
    ),
    _group(
        "triggers.after", "After another", FormField("automation", "When this one succeeds", example="build")
    ),
    Group(
        "delivery",
        {
            "slack": (_secret("slack.secretRef", "Secret with the webhook's URL", "slack-url"),),
            "teams": (_secret("teams.secretRef", "Secret with the webhook's URL", "teams-url"),),
            "telegram": (
                FormField("telegram.chatID", "Chat ID", c.WHOLE, example="-100123"),
                _secret("telegram.secretRef", "Secret with the bot's token", "bot"),
            ),
            "webhook": (
                FormField(
                    "webhook.secretRef.name",
                    "Secret with the URL",
                    hint="Its keys are url and, to sign each request, signingSecret.",
                    example="notify",
                ),
            ),
        },
        {"slack": "Slack", "teams": "Teams", "telegram": "Telegram", "webhook": "Signed webhook"},
    ),
)

NAME = FormField("name", "Name", example="nightly-review")
NAMESPACE = FormField("namespace", "Namespace")
FIELDS = {each.path: each for each in _PLAIN}
GROUPS = {each.path: each for each in _GROUPS}
