"""Access tokens for Vertex AI, from a service account's key or from Workload Identity."""

import google.auth
from google.auth import jwt
from google.auth.credentials import with_scopes_if_required
from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError, TransportError
from google.auth.transport.requests import Request

from agentrota.api.network import Outbound
from agentrota.clients.kube import SecretError
from agentrota.clients.kube.model_credentials import GoogleKey
from agentrota.gateway.proxy.model.signing.identity import CloudIdentity, IdentityError, TokenSession

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


def self_signed_token(key: GoogleKey) -> str:
    """Valid for an hour. Google's APIs accept it as it is, so the key's `token_uri` is never called."""
    info = {"client_email": key.email, "private_key_id": key.key_id, "private_key": key.private_key}
    try:
        credentials = jwt.Credentials.from_service_account_info(
            info, audience=None, additional_claims={"scope": _SCOPE}
        )
        credentials.refresh(None)
    except (ValueError, TypeError):
        raise SecretError(f"The private key of {key.email} in spec.agent.secretRef is damaged.") from None
    return str(credentials.token.decode())


def workload_identity(outbound: Outbound) -> CloudIdentity:
    request = Request(TokenSession(outbound))
    try:
        # With scopes, `default` would also call another API to look up the project.
        credentials = with_scopes_if_required(google.auth.default(request=request)[0], [_SCOPE])
    except DefaultCredentialsError:
        raise IdentityError(
            "Its pod has no Google credentials. Turn on Workload Identity for its node pool, or set "
            "GOOGLE_APPLICATION_CREDENTIALS in the chart's gateway.env."
        ) from None

    def current() -> str:
        try:
            if not credentials.valid:
                credentials.refresh(request)
        except TransportError:
            raise IdentityError("Google's token service cannot be reached.", temporary=True) from None
        except GoogleAuthError as error:
            temporary = error.retryable or isinstance(error.__cause__, TransportError)
            raise IdentityError(str(error), temporary=temporary) from None
        return str(credentials.token)

    return current
