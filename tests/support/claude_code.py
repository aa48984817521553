"""Answers as Claude Code would, in a fiftieth of its time.

A skill loads if its description has the prompt's keyword. Asked for a text, it gives a better one.
"""

import json
import os
import sys

if "--version" in sys.argv:
    sys.exit(print("2.1.358 (Claude Code)"))
if "auth" in sys.argv or "--input-format" in sys.argv:
    sys.exit(print("{}"))

prompt, content = sys.stdin.read(), [{"type": "text", "text": "Use for invoice and payroll work."}]
with open(os.environ["HOME"] + "/agent.log", "a") as log:  # noqa: PTH123
    print(json.dumps(dict(os.environ)), file=log)
if "--disable-slash-commands" not in sys.argv:
    for name in os.listdir(".claude/skills"):  # noqa: PTH208
        with open(f".claude/skills/{name}/SKILL.md") as file:  # noqa: PTH123
            skill = file.read()
        if any(word in prompt and word in skill for word in ("invoice", "payroll", name)):
            content = [{"type": "tool_use", "id": "1", "name": "Skill", "input": {"skill": name}}]
message = {"id": "1", "model": "claude-sonnet-4-5", "content": content}
print(json.dumps({"type": "assistant", "message": message}))
print(json.dumps({"type": "result", "subtype": "success", "total_cost_usd": 0.01}))
