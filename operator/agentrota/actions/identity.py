"""Asks the API server who the caller is and what they may do."""

from agentrota.actions.errors import action
from agentrota.clients.kube import Client, Kind


@action
async def whoami(client: Client) -> str:
    review = {"apiVersion": Kind.SELF_REVIEW.api_version, "kind": "SelfSubjectReview"}
    username: str = (await client.create(Kind.SELF_REVIEW, review))["status"]["userInfo"]["username"]
    return username


@action
async def may(client: Client, namespace: str | None, verb: str, kind: Kind, name: str = "") -> bool:
    """Whether RBAC allows the verb.

    `approve` on runs makes an approver, and `manage` on Automations a manager.
    """
    about = {
        "group": kind.api_version.rpartition("/")[0],
        "resource": kind.plural,
        "namespace": namespace,
        "name": name,
        "verb": verb,
    }
    review = {
        "apiVersion": Kind.SELF_ACCESS_REVIEW.api_version,
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": about},
    }
    return bool((await client.create(Kind.SELF_ACCESS_REVIEW, review))["status"]["allowed"])
