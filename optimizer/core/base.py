"""What all records share."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    # Deferred building keeps start-up quick for commands that use few of the types.
    model_config = ConfigDict(frozen=True, defer_build=True)


def fingerprint(*parts: object) -> str:
    """A stable hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]
