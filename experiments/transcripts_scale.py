"""Time `transcripts` on made-up conversations in the shapes of Claude Code and Codex.

python -m experiments.transcripts_scale [MEGABYTES]
"""

import json
import os
import random
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SKILLS = 200
TURNS_A_FILE = 25
TOOL_CALLS_A_TURN = 6
TIMESTAMP = "2026-01-05T10:00:00.000Z"

rng = random.Random(0)
WORDS = ["".join(rng.choices(string.ascii_lowercase, k=7)) for _ in range(8_000)]
TOPICS = {f"skill-{number}": rng.sample(WORDS, 25) for number in range(SKILLS)}
# Most tool results are short, and a few are whole files.
RESULTS = [" ".join(rng.choices(WORDS, k=size)) for size in (10, 20, 40, 80, 150, 300, 1500)]


def claude_turn(prompt, skill, by_hand):
    def row(kind, content):
        ids = {"uuid": f"{rng.getrandbits(128):x}", "parentUuid": None, "isSidechain": False}
        message = {"role": kind, "content": content}
        return {**ids, "type": kind, "message": message, "timestamp": TIMESTAMP, "cwd": "/work"}

    yield row("user", f"<command-name>/{skill}</command-name>" if by_hand else prompt)
    if skill and not by_hand:
        call = {"type": "tool_use", "id": "s", "name": "Skill", "input": {"skill": skill}}
        yield row("assistant", [call])
    for _ in range(TOOL_CALLS_A_TURN):
        call = {"type": "tool_use", "id": "b", "name": "Bash", "input": {"command": "ls src"}}
        result = {"type": "tool_result", "tool_use_id": "b", "content": rng.choice(RESULTS)}
        yield from (row("assistant", [call]), row("user", [result]))
        yield {"type": "last-prompt", "lastPrompt": prompt}


def codex_turn(prompt, skill, by_hand):
    def item(kind, **fields):
        done = {"type": kind, "id": f"{rng.getrandbits(128):x}", **fields}
        return codex_row("event_msg", type="item_completed", item=done)

    yield item("UserMessage", content=[{"text": f"${skill}" if by_hand else prompt}])
    commands = ["cat src/main.py"] * TOOL_CALLS_A_TURN
    if skill and not by_hand:
        commands[0] = f"cat .agents/skills/{skill}/SKILL.md"
    for command in commands:
        output = rng.choice(RESULTS)
        yield codex_row("response_item", type="custom_tool_call", input=command)
        yield item("CommandExecution", command=[command], exit_code=0, aggregated_output=output)
        yield codex_row("event_msg", type="token_count")


def codex_row(kind, **payload):
    return {"timestamp": TIMESTAMP, "type": kind, "payload": payload}


def write_conversations(folder, size):
    """Returns the lines, the turns, and the loads of both kinds that were written."""
    written = lines = turns = loads = 0
    while written < size:
        is_codex = turns // TURNS_A_FILE % 2 == 1
        rows = []
        if is_codex:
            rows.append(codex_row("session_meta", cwd="/work", history_mode="paginated"))
        for _ in range(TURNS_A_FILE):
            topic = rng.choice(list(TOPICS))
            prompt = " ".join(rng.sample(TOPICS[topic], 4) + rng.sample(WORDS, 16))
            skill = topic if rng.random() < 0.2 else None
            by_hand = bool(skill) and rng.random() < 0.25
            rows += (codex_turn if is_codex else claude_turn)(prompt, skill, by_hand)
            if skill:
                loads += 1
        turns += TURNS_A_FILE
        lines += len(rows)
        text = "".join(json.dumps(row) + "\n" for row in rows)
        written += (folder / f"{turns}.jsonl").write_text(text, encoding="utf-8")
    return lines, turns, loads


def main(megabytes):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for name, words in TOPICS.items():
            (root / "skills" / name).mkdir(parents=True)
            text = f"---\nname: {name}\ndescription: {' '.join(words)}\n---\nWork.\n"
            (root / "skills" / name / "SKILL.md").write_text(text, encoding="utf-8")
        (root / ".optimize-description").mkdir()
        (root / "saved").mkdir()
        lines, turns, loads = write_conversations(root / "saved", megabytes * 1_000_000)

        before = time.process_time()
        for file in (root / "saved").iterdir():
            with file.open("rb") as opened:
                for line in opened:
                    json.loads(line)
        parsing = time.process_time() - before

        command = [sys.executable, "-m", "optimizer", "transcripts", "skills", "--from=saved"]
        started = time.perf_counter()
        process = subprocess.Popen(
            [*command, "--json"], cwd=root, env={"HOME": scratch}, stdout=subprocess.PIPE
        )
        found = json.load(process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started

    counted = sum(skill["loads"] + skill["by_hand"] for skill in found["skills"])
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{megabytes:,} MB, {lines:,} lines, {turns:,} turns, {SKILLS} skills")
    print(f"{counted:,} of {loads:,} loads counted; {len(found['queries']):,} rows")
    print(f"{seconds:.1f} s by the clock, {cpu:.1f} s of CPU, {usage.ru_maxrss / 1000:.0f} MB")
    print(f"{cpu / parsing:.1f} times the CPU of parsing the lines alone ({parsing:.1f} s)")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
