"""One repository with each kind of layout that authors use, sound and faulty."""

import json

from tests.support.skill_files import git, write, write_skill

# Frontmatter as authors really type it, by the skill's name.
ODD_FIELDS = {
    "folded": "description: >\n  Folds two\n  lines. 漢字",
    "literal": "description: |\n  Keeps two\n  lines.",
    "plain-lines": "description: Runs on\n  over two lines.",
    "escapes": 'description: "Says \\"hello\\" to <b>."',
    "single": "# a comment\ndescription: 'It''s quoted.'",
    "quoted-lines": 'description: "Runs on\n  inside quotes."',
    "column-zero": 'description: "Plans dates.\nUse when frost matters.\n"',
    "colon": "description: Use when: asked.",
    "colon-lines": "description: Sorts seeds\n  by: size.",
    "hash": "description: Fixes bug #1 now",
    "symbol": "description: Injects.\nhint: @Inject",
    "brackets": "description: Takes two.\nargument-hint: [a] [b]",
    "repaired-block": "description: >\n  A block.\nnote: see: here",
    "broken-tools": 'description: Has tools.\nallowed-tools: "Read" Grep',
    "dashes": "description: Before --- after.",
    "long": f"description: {'Long. ' * 180}End.",
    "when": "description: Sows.\nwhen_to_use: In spring.",
    "unread": "description: Hoes.\nwhen-to-use: Never shown.\ndisable_model_invocation: true",
    "manual": "description: Ships.\ndisable-model-invocation: true",
    "scoped": "description: Lints.\npaths: ['*.py']",
    "unaided": "description: Never typed.\nuser-invocable: false",
    "forked": "description: Forks.\ncontext: fork\nagent: Explore\nallowed-tools: [Read, Grep]",
    "undescribed": "tags: none",
    "aliased": "summary: &text Shared text.\ndescription: *text",
    "hooked": "hooks:\n  Stop:\n    - hooks: []\ndescription: Has a hook.\nmodel: haiku",
}


def write_command(folder, name, description=None, extra=""):
    header = f"---\ndescription: {description}\n{extra}---\n" if description else ""
    return write(folder / f"{name}.md", f"{header}# Chore {name}\nThe private steps.\n")


def write_plugin(folder, name, **fields):
    write(folder / ".claude-plugin/plugin.json", json.dumps({"name": name, **fields}))
    return folder


def write_project(root, odd_folder):
    """Skills in every agent's folders. Those with odd files go in `odd_folder`."""
    root.mkdir(parents=True, exist_ok=True)
    git(root, "init", "-q")
    for agent in ("claude", "agents", "codex", "gemini"):
        write_skill(root / f".{agent}/skills", f"in-{agent}")
        write_skill(root / f".{agent}/skills/group", f"deep-in-{agent}")
    for agent in ("claude", "agents"):
        write_skill(root / f".{agent}/skills", "mirrored")

    odd = root / odd_folder
    for name, fields in ODD_FIELDS.items():
        write(odd / name / "SKILL.md", f"---\nname: {name}\n{fields}\n---\n\n# First line\nMore.\n")
    plain = "---\nname: NAME\ndescription: Plain.\n---\nFirst line\n"
    write(odd / "bom/SKILL.md", "\ufeff" + plain.replace("NAME", "bom"))
    write(odd / "crlf/SKILL.md", plain.replace("NAME", "crlf").replace("\n", "\r\n"))
    write(odd / "late/SKILL.md", "\n" + plain.replace("NAME", "late"))
    write(odd / "headless/SKILL.md", "# Only a body\nMore.\n")
    write(odd / "nameless/SKILL.md", plain.replace("name: NAME\n", ""))
    write(odd / "folder/SKILL.md", plain.replace("NAME", "renamed"))
    write_skill(odd, "suite", body="## Skill map\n- `colon`: Ask\n- `when`: Sow\n- `hash`: Fix\n")
    write_skill(odd / "suite", "inner")

    for name in ("switched-off", "name-alone"):
        write_skill(root / ".claude/skills", name)
    overrides = {"switched-off": "off", "name-alone": "name-only"}
    write(root / ".claude/settings.json", json.dumps({"skillOverrides": overrides}))
    commands = root / ".claude/commands"
    write_command(commands, "in-claude", "Loses to the skill.")
    write_command(commands, "untitled")
    write_command(commands / "beds", "weed", "Weeds.", "allowed-tools: Bash\n")
    write_command(commands, "by-hand", "Hidden.", "disable-model-invocation: true\n")
    return root


def write_marketplace(root):
    """Returns the names of its plugins."""
    garden = write_plugin(root / "plugins/garden", "garden", skills=["./skills/ground/soil"])
    for place in ("skills/sowing", "skills/mowing", "skills/ground/soil", "skills/trees/pruning"):
        write_skill((garden / place).parent, place.rpartition("/")[2])
    write_skill(garden / "skills/ground/soil", "compost")
    write(garden / "skills/torn/SKILL.md", '---\nname: torn\ndescription: "A\nb"\n---\nBody\n')
    write_command(garden / "commands", "sowing", "A shortcut.")
    for number in range(8):
        write_command(
            garden / "commands", f"task{number}", "Weed and water the bed. " * 4 + "Rest."
        )

    write_skill(root / "plugins/bare/skills", "under-root")
    write_plugin(root / "plugins/single", "single")
    write(root / "plugins/single/SKILL.md", "---\nname: at-top\ndescription: Stands alone.\n---\n")
    for name in ("chosen", "passed-over"):
        write_skill(root / "skills", name)
    entries = [
        {"name": "bare", "source": "bare"},
        {"name": "garden", "source": "./plugins/garden"},
        {"name": "shared", "source": "./", "strict": False, "skills": ["./skills/chosen"]},
        {"name": "single", "source": "./plugins/single"},
    ]
    marketplace = {
        "name": "shop",
        "owner": {"name": "test"},
        "metadata": {"pluginRoot": "./plugins"},
        "plugins": entries,
    }
    write(root / ".claude-plugin/marketplace.json", json.dumps(marketplace))
    return [entry["name"] for entry in entries]
