"""Open `command:COMMAND LINE`."""

import asyncio

from optimizer.core.spec import RunSpec
from optimizer.hosts.base import Host
from optimizer.hosts.command.host import CommandHost
from optimizer.hosts.command.program import Command, CommandModel
from optimizer.hosts.text_model import TextModel


async def open_host(spec_text: str, spec: RunSpec, *, real_loads: bool) -> Host:
    return CommandHost(await asyncio.to_thread(Command, spec_text, spec), spec)


async def open_model(spec_text: str, spec: RunSpec) -> TextModel:
    return CommandModel(await asyncio.to_thread(Command, spec_text, spec))
