"""The three ways to reach Claude. Credentials are looked for now, not at the first paid call."""

import os
from dataclasses import dataclass

import anthropic

from optimizer.core.errors import InputError
from optimizer.core.redact import redact
from optimizer.hosts.chat.conversation import checked_key, server_name

# Chat limits each call's time. The SDK's default would also refuse long replies unless streamed.
_TIMEOUT = anthropic.Timeout(None, connect=10)
_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


@dataclass(frozen=True)
class Connection:
    client: (
        anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex
    )
    route: str
    key: str
    """What to check when access is refused."""
    login_errors: tuple[type[Exception], ...]


def connect(kind: str) -> Connection:
    try:
        return {"api": _direct, "bedrock": _bedrock, "vertex": _vertex}[kind]()
    except ImportError as error:
        raise InputError(
            f"The {kind} client needs more packages: pip install 'description-optimizer[{kind}]'"
        ) from error
    except (anthropic.AnthropicError, ValueError) as error:
        raise InputError(
            f"Cannot set up Anthropic's {kind} client: {redact(str(error))}"
        ) from error


def _direct() -> Connection:
    base_url = os.environ.get("ANTHROPIC_BASE_URL")
    server = "" if base_url is None else f" at {server_name(base_url, 'ANTHROPIC_BASE_URL')}"
    client = anthropic.AsyncAnthropic(max_retries=0, timeout=_TIMEOUT)
    if client.api_key:
        key = "ANTHROPIC_API_KEY"
        client.api_key = checked_key(client.api_key, key)
    elif client.auth_token:
        key = "ANTHROPIC_AUTH_TOKEN"
        client.auth_token = checked_key(client.auth_token, key)
    elif client.credentials:
        key = "your Anthropic profile"
    else:
        raise InputError(
            "anthropic: needs a key. Set ANTHROPIC_API_KEY, or name claude-code in its place to "
            "use a Claude login."
        )
    return Connection(client, key + server, key, (anthropic.CredentialsError,))


def _bedrock() -> Connection:
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError

    key, errors = "your AWS credentials", (BotoCoreError, ClientError)
    try:
        client = anthropic.AsyncAnthropicBedrock(max_retries=0, timeout=_TIMEOUT)
        signed_in = client.api_key or boto3.Session().get_credentials()
    except errors as error:
        raise InputError(f"Cannot read {key}: {redact(str(error))}") from error
    if not signed_in:
        raise InputError(
            "Bedrock needs AWS credentials. Set AWS_PROFILE, AWS_BEARER_TOKEN_BEDROCK, or "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )
    return Connection(client, "your AWS account (Amazon Bedrock)", key, errors)


def _vertex() -> Connection:
    import google.auth
    from google.auth.exceptions import GoogleAuthError

    if not os.environ.get("CLOUD_ML_REGION"):
        raise InputError("Vertex AI needs a region. Set CLOUD_ML_REGION, for example to global.")
    try:
        credentials, project = google.auth.default(scopes=[_GOOGLE_SCOPE])
    except GoogleAuthError as error:
        raise InputError(
            f"Vertex AI needs Google credentials ({redact(str(error))}). Set "
            "GOOGLE_APPLICATION_CREDENTIALS, or run gcloud auth application-default login."
        ) from error
    if not (project := os.environ.get("ANTHROPIC_VERTEX_PROJECT_ID") or project):
        raise InputError("Vertex AI needs a project. Set ANTHROPIC_VERTEX_PROJECT_ID.")
    client = anthropic.AsyncAnthropicVertex(
        project_id=project, credentials=credentials, max_retries=0, timeout=_TIMEOUT
    )
    route = "your Google Cloud project (Vertex AI)"
    return Connection(client, route, "your Google credentials", (GoogleAuthError,))
