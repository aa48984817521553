"""Open `local`."""

from optimizer.core.backends import spec_forms
from optimizer.core.errors import InputError
from optimizer.core.spec import RunSpec
from optimizer.hosts.base import Host
from optimizer.hosts.local.host import LocalHost
from optimizer.hosts.text_model import TextModel


async def open_host(spec_text: str, spec: RunSpec, *, real_loads: bool) -> Host:
    return LocalHost(spec)


async def open_model(spec_text: str, spec: RunSpec) -> TextModel:
    raise InputError(f"local cannot write text. Name a model: {spec_forms(without='local')}.")
