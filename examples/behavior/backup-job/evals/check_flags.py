"""Exit 1 unless the script calls snapvault, and only with flags that it has."""

import re
import sys
from pathlib import Path

FLAGS = {"--keep-days", "--compress"}

script = Path(sys.argv[1])
text = script.read_text(encoding="utf-8") if script.is_file() else ""
commands = re.findall(r"snapvault create .*", text)
if not commands:
    sys.exit(f"there is no snapvault command in {script}")
if unknown := set(re.findall(r"--[\w-]+", " ".join(commands))) - FLAGS:
    sys.exit(f"snapvault has no flag {', '.join(sorted(unknown))}")
print(f"{len(commands)} commands, all valid")
