"""What the console shows, written as the operator and a run's pods would leave it."""

import io
import json
import re
import secrets
from collections.abc import Callable, Sequence
from contextlib import contextmanager
from datetime import timedelta
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from typing import Any

import httpx

from agentrota import diff
from agentrota.api.base import now, stamp
from agentrota.diff.hunks import Edit
from tests.support import chart
from tests.support.apiserver import ApiServer
from tests.support.browser import chromium, window
from tests.support.gateway import GatewayProcess, StagedRun
from tests.support.kube import Kube, Object
from tests.support.processes import Server
from tests.support.waiting import eventually


def hours(count: float) -> str:
    return stamp(now() + timedelta(hours=count))


def changed(path: str, old: str | bytes | None, new: str | bytes | None) -> diff.File:
    contents = [each.encode() if isinstance(each, str) else each for each in (old, new)]
    versions = [None if each is None else diff.Version(path.encode(), "100644", each) for each in contents]
    matcher = SequenceMatcher(None, *(io.BytesIO(each or b"").readlines() for each in contents))
    return diff.File(
        "api", *versions, [Edit(*span) for tag, *span in matcher.get_opcodes() if tag != "equal"]
    )


def incomplete_checkout(message: str) -> Object:
    """Part of a run's status."""
    found = {"type": "CheckoutComplete", "status": "False", "reason": "NotFetched", "message": message}
    return {"conditions": [found | {"lastTransitionTime": hours(0)}]}


def history(name: str, phases: Sequence[str]) -> list[Object]:
    return [
        {
            "run": f"{name}-{age:05x}",
            "trigger": "Schedule",
            "phase": phase,
            "startTime": hours(-24 * (age + 1)),
            **(
                {"reason": "Busy"}
                if phase == "Skipped"
                else {
                    "duration": f"{3 + age % 4}m12s",
                    "costUSD": 0.25 + age * 7 % 5 / 10,
                    "delivered": ["slack"],
                }
            ),
        }
        for age, phase in enumerate(phases)
    ]


@cache
def _chart_roles() -> dict[str, list[Object]]:
    rendered = chart.documents(chart.template())
    return {each["metadata"]["name"]: each.get("rules") for each in rendered if each["kind"] == "ClusterRole"}


class Stage:
    """A namespace of its own."""

    def __init__(self, apiserver: ApiServer, gateway: GatewayProcess, namespace: str | None = None) -> None:
        self.apiserver = apiserver
        self.kube = apiserver.kube
        self.gateway = gateway
        self.url = str(gateway.public.base_url)
        self.namespace = namespace or apiserver.new_namespace()

    def token(self, user: str, *roles: str, rules: Sequence[Object] = ()) -> str:
        """Of someone who has, in this namespace alone, the rules of these of the chart's roles."""
        name = f"role-{secrets.token_hex(4)}"
        rules = [*rules, *(rule for role in roles for rule in _chart_roles()[f"agentrota-{role}"])]
        self.kube.create({"kind": "Role", "metadata": {"name": name}, "rules": rules}, self.namespace)
        reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name}
        binding = {"roleRef": reference, "subjects": [{"kind": "User", "name": user}]}
        self.kube.create({"kind": "RoleBinding", "metadata": {"name": name}, **binding}, self.namespace)
        person = self.apiserver.as_user(user)
        eventually(lambda: chart.may(person, "list", "automations.agentrota.dev", self.namespace))
        person.close()
        return person.token

    def automation(self, name: str = "nightly", status: Object | None = None, **spec: Any) -> str:
        """Returns its page's path."""
        body = {"kind": "Automation", "metadata": {"name": name}, "spec": {"prompt": "Tidy up.", **spec}}
        self.kube.create(body, self.namespace)
        if status:
            self.kube.status("Automation", name, self.namespace, status)
        return f"/automations/{self.namespace}/{name}"

    def spec(self, name: str = "nightly", kind: str = "Automation") -> Object:
        return self.kube.get(kind, name, self.namespace)["spec"]

    def run(
        self,
        automation: str = "nightly",
        *,
        said: Sequence[Object] = (),
        result: str | None = None,
        files: Sequence[diff.File] = (),
        trigger: Object | None = None,
        creator: Kube | None = None,
        **status: Any,
    ) -> StagedRun:
        """One whose first turn has ended."""
        spec = {"automationRef": {"name": automation}, **({"trigger": trigger} if trigger else {})}
        repositories = [{"url": "https://git.example.com/acme/api", "branch": "main"}]
        body = {"kind": "AutomationRun", "metadata": {"generateName": f"{automation}-"}, "spec": spec}
        created = (creator or self.kube).create(body, self.namespace)
        run = StagedRun(self.kube, self.namespace, created, secrets.token_hex(16))
        run.status(
            phase="Running", recordKey=run.key, settings={"prompt": "Tidy up.", "repositories": repositories}
        )
        records = {"conversation": "".join(json.dumps(each) + "\n" for each in said), "result": result}
        ended = {"phase": "Succeeded", "startTime": hours(-1), "completionTime": hours(-0.9), "costUSD": 0.42}
        if files:
            diff.write({"api": "a" * 40}, files, record := io.BytesIO())
            records["changes"] = record.getvalue()
            ended["changes"] = {
                "state": "PendingReview",
                "digest": diff.digest(record.getvalue()),
                "step": "turn-1-1",
                "fileCount": len(files),
                "expiresAt": hours(6 * 24),
            }
        if any(records.values()):
            token = run.turn()
            self.gateway.ask(token, "POST", "/claim").raise_for_status()
            for name, content in records.items():
                if content:
                    self.gateway.ask(token, "PUT", f"/records/{name}", content=content).raise_for_status()
        ended |= {
            "summary": result and result[:2000],
            "progress": {"activeStep": {"key": None}, "turn": {"ended": ["turn-1-1"]}},
        }
        run.status(**{**ended, "turn": 1, "observedGeneration": 1, **status})
        return run


def stored_diff(gateway: GatewayProcess, run: StagedRun) -> Path:
    """The file that holds the bytes of the run's diff. `changes.json` beside it points to it."""
    folder = gateway.log.parent / "records" / "v1" / run.namespace / run.uid / "turn-1-1"
    return next(each for each in folder.glob("changes.*") if each.suffix != ".json")


# What can happen to the file that `stored_diff` names.
DAMAGE: dict[str, Callable[[Path], object]] = {
    "truncated": lambda file: file.write_bytes(file.read_bytes()[:-3]),
    "emptied": lambda file: file.write_bytes(b""),
    "altered": lambda file: file.write_bytes(file.read_bytes()[:-3] + b"!!\n"),
    "deleted": Path.unlink,
    "pointer deleted": lambda file: file.with_suffix(".json").unlink(),
    "pointer truncated": lambda file: file.with_suffix(".json").write_text("{"),
}


def path_of(run: StagedRun, page: str = "") -> str:
    return f"/runs/{run.namespace}/{run.name}/{page}".rstrip("/")


def post(http: httpx.Client, path: str, **fields: Any) -> httpx.Response:
    """As one of the console's own pages would."""
    if "agentrota-csrf" not in http.cookies:
        http.get("/")
    return http.post(path, data={"csrf": http.cookies["agentrota-csrf"], **fields})


@contextmanager
def console_of(person, folder):
    server = Server(
        "agentrota", "console", "--no-browser", "--kubeconfig", person.kubeconfig, log=folder / "log"
    )
    try:
        link = eventually(lambda: re.match(r"(http://[\d.:]+)/\S+\n", server.log.read_text()))
        with chromium() as browser, window(browser, link[1]) as page:
            page.goto(link[0].strip())
            yield page
    finally:
        server.stop()
