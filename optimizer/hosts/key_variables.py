"""The variables by which a backend can pay where nobody is logged in."""

from typing import NamedTuple

CLOUDS = "AWS_(ACCESS_KEY_ID|BEARER_TOKEN_BEDROCK|PROFILE)|GOOGLE_APPLICATION_CREDENTIALS"


class KeyVariables(NamedTuple):
    usual: str
    """The one that a message names."""
    others: str
    """A pattern for the others that would do."""


API_KEYS = {
    "anthropic": KeyVariables(
        "ANTHROPIC_API_KEY", rf"ANTHROPIC_(\w*API_KEY|AUTH_TOKEN|VERTEX_PROJECT_ID)|{CLOUDS}"
    ),
    "openai": KeyVariables("OPENAI_API_KEY", "OPENAI_BASE_URL"),
}
