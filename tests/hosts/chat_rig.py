from experiments.rig.model_server import Call
from tests.hosts.contract import Rig


def chat_rig(spec_text, server):
    return Rig(
        spec_text,
        server,
        load=lambda request, name: Call("Skill", {"skill": name}),
        look=lambda request: Call("Glob", {"pattern": "*"}),
        write=lambda request, path, text: Call("Write", {"file_path": str(path), "content": text}),
    )
