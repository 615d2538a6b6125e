"""Signature Version 4, and the credentials of IAM roles for service accounts or of EKS Pod Identity."""

import os
from typing import Any
from urllib.parse import urlsplit

import botocore.session
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import (
    AssumeRoleWithWebIdentityProvider,
    ContainerProvider,
    CredentialResolver,
    Credentials,
)
from botocore.exceptions import BotoCoreError, ClientError

from agentrota.api.network import Outbound
from agentrota.clients.kube.model_credentials import AwsKeys
from agentrota.gateway.proxy.model.signing.identity import (
    TIMEOUT_SECONDS,
    CloudIdentity,
    IdentityError,
    ca_file,
    proxy_for,
)
from agentrota.integrations.agents.providers import aws_url


def signature_headers(keys: AwsKeys, region: str, url: str, body: bytes) -> dict[str, str]:
    request = AWSRequest("POST", url, data=body)
    credentials = Credentials(keys.access_key_id, keys.secret_access_key, keys.session_token)
    SigV4Auth(credentials, "bedrock", region).add_auth(request)
    return {name.lower(): value for name, value in request.headers.items()}


def workload_identity(outbound: Outbound) -> CloudIdentity:
    session = botocore.session.get_session()

    def sts_client(service: str, config: Config) -> Any:
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
        endpoint = os.environ.get("AWS_ENDPOINT_URL_STS") or aws_url("sts", region)
        proxy = proxy_for(urlsplit(endpoint).hostname or "", outbound)
        config = config.merge(
            Config(
                proxies={"https": proxy} if proxy else {},
                connect_timeout=TIMEOUT_SECONDS,
                read_timeout=TIMEOUT_SECONDS,
                retries={"max_attempts": 1},
            )
        )
        verify = ca_file(outbound.ca_bundle)
        return session.create_client(service, region, endpoint_url=endpoint, verify=verify, config=config)

    # Not the default chain. That would take the record store's keys from the environment, or the node's role.
    sources = [AssumeRoleWithWebIdentityProvider(dict, sts_client, None), ContainerProvider()]
    credentials = None

    def current() -> AwsKeys:
        nonlocal credentials
        try:
            credentials = credentials or CredentialResolver(sources).load_credentials()
            if credentials is None:
                raise IdentityError(
                    "Its pod has no IAM role. Give its service account one, with IRSA or EKS Pod Identity."
                )
            frozen = credentials.get_frozen_credentials()
        except ClientError as error:
            # botocore would repeat a refusal for a while, even after the role's trust policy is corrected.
            credentials = None
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            is_passing = error.response["Error"].get("Code") in ("Throttling", "IDPCommunicationError")
            raise IdentityError(str(error), temporary=is_passing or status >= 500) from None
        except (BotoCoreError, OSError) as error:
            # These can quote the proxy's URL, with its password.
            raise IdentityError(f"AWS gave it no keys ({type(error).__name__}).", temporary=True) from None
        return AwsKeys(frozen.access_key, frozen.secret_key, frozen.token)

    return current
