"""The README's Python examples run as written, one after another, in a scratch folder."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_python_examples_run(tmp_path):
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks, "README.md has no Python example"
    for folder in "data", "exo_lib":  # the examples name tables as from the top of a clone
        (tmp_path / folder).symlink_to(ROOT / folder)
    command = [sys.executable, "-X", "utf8", "-c", "\n".join(blocks)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert "NOT CONVERGED" not in done.stdout
