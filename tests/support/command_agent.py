"""A small agent that speaks the `command:` protocol and asks the model on the port given."""

import json
import sys
from http.client import HTTPConnection
from pathlib import Path


def ask(messages):
    connection = HTTPConnection("127.0.0.1", int(sys.argv[1]))
    tools = [{"type": "function", "function": {"name": name}} for name in ("load", "look", "write")]
    body = json.dumps({"model": "scripted", "messages": messages, "tools": tools})
    connection.request("POST", "/v1/chat/completions", body)
    response = connection.getresponse()
    if response.status != 200:
        sys.exit(f"HTTP {response.status}")
    return json.load(response)["choices"][0]["message"]


def main():
    request = json.load(sys.stdin)
    paths = {skill["name"]: Path(skill["path"]) for skill in request["skills"]}
    lines = [f"{skill['name']}: {skill['description']}" for skill in request["skills"]]
    lines += [file["text"] for file in request.get("instructions", ())]
    messages = [
        {"role": "system", "content": "\n".join(lines)},
        {"role": "user", "content": request["prompt"]},
    ]
    loaded = []
    while calls := (reply := ask(messages)).get("tool_calls"):
        messages.append(reply)
        for call in calls:
            arguments, result = json.loads(call["function"]["arguments"]), "Nothing."
            if arguments.get("name") in paths:
                loaded.append(arguments["name"])
                result = paths[arguments["name"]].read_text("utf-8")
            elif "file" in arguments:
                Path(arguments["file"]).write_text(arguments["text"], "utf-8")
            messages.append({"role": "tool", "content": result})
    if not reply["content"]:
        sys.exit("The model said nothing.")
    print(json.dumps({"loaded": loaded, "text": reply["content"]}))


if __name__ == "__main__":
    main()
