"""A stand-in agent for the backup-job example, so that it runs with no key.

It is a script, not a model, and shows how the tool works rather than how agents behave. Like an
agent, it knows only what it is sent: told of a setting but not of its flag, it makes a flag up.
"""

import json
import re
import sys
from pathlib import Path


def backup_command(instructions, database, days):
    if "snapvault" not in instructions:
        return f"pg_dump {database} > {database}.sql"
    flag = re.search(r"`(--[\w-]+) N`", instructions)
    setting = re.search(r"`(\w+_\w+)`", instructions)
    name = flag[1] if flag else "--" + setting[1].replace("_", "-")
    return f"snapvault create {database} {name} {days}"


def backup_script(instructions, databases, days):
    opening = ["#!/bin/sh", "set -e"] if "`set -e`" in instructions else ["#!/bin/sh"]
    commands = [backup_command(instructions, database, days) for database in databases]
    return "\n".join([*opening, *commands, ""])


def main():
    request = json.load(sys.stdin)
    prompt = request["prompt"]
    skills = [
        skill
        for skill in request["skills"]
        if "backup" in prompt and "backup" in skill["description"]
    ]
    instructions = prompt + "".join(Path(s["path"]).read_text(encoding="utf-8") for s in skills)
    days = re.findall(r"for (\d+) days", prompt)[-1]
    if "nightly.sh" in prompt:
        databases = Path("databases.txt").read_text(encoding="utf-8").split()
        script = backup_script(instructions, databases, days)
        Path("nightly.sh").write_text(script, encoding="utf-8")
        text = "I wrote nightly.sh."
    else:
        database = re.findall(r"the (\w+) database", prompt)[-1]
        text = f"Run: {backup_command(instructions, database, days)}"
    print(json.dumps({"loaded": [skill["name"] for skill in skills], "text": text}))


if __name__ == "__main__":
    main()
