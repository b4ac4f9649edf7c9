"""Where things are, and writing a tree of files."""

import os
import textwrap
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("JOBEXEC_TEST_BUILD", ROOT / "build-test")).resolve()
# Other projects' workflows and expression cases; see docs/testing.md.
DATA = Path(os.environ.get("JOBEXEC_TEST_DATA") or "/nonexistent")
# Where docker/tools.sh puts the programs that Debian does not package.
TOOLS = Path(os.environ.get("JOBEXEC_TEST_TOOLS", "/var/cache/jobexec-tests"))


def write_files(folder: Path | str, files: Mapping[str, str | bytes]) -> Path:
    """Writes {relative path: text or bytes}. Text is dedented; a script (#!) is executable."""
    for name, content in files.items():
        if isinstance(content, str):
            content = textwrap.dedent(content).removeprefix("\n").encode()
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if content.startswith((b"#!", b"\x7fELF")):
            path.chmod(0o755)
    return Path(folder)
