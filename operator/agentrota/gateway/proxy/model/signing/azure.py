"""Access tokens for Azure's models, from Microsoft Entra Workload ID."""

from azure.core.exceptions import AzureError, ClientAuthenticationError
from azure.core.pipeline.transport import RequestsTransport
from azure.identity import WorkloadIdentityCredential

from agentrota.api.network import Outbound
from agentrota.gateway.proxy.model.signing.identity import CloudIdentity, IdentityError, TokenSession

_SCOPE = "https://cognitiveservices.azure.com/.default"


def workload_identity(outbound: Outbound) -> CloudIdentity:
    transport = RequestsTransport(session=TokenSession(outbound), session_owner=False)
    try:
        # Not DefaultAzureCredential, which would fall back to the node's identity.
        credential = WorkloadIdentityCredential(transport=transport, retry_total=1)
    except ValueError:
        raise IdentityError(
            "Its pod has no workload identity. In the chart, set azure.workload.identity/client-id in "
            'gateway.serviceAccountAnnotations, and azure.workload.identity/use: "true" in gateway.podLabels.'
        ) from None

    def current() -> str:
        try:
            return credential.get_token(_SCOPE).token
        except ClientAuthenticationError as error:
            status = error.status_code or 500
            raise IdentityError(error.message, temporary=status == 429 or status >= 500) from None
        except (AzureError, OSError):
            raise IdentityError("Microsoft Entra ID cannot be reached.", temporary=True) from None

    return current
