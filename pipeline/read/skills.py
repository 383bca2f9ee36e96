"""Lessons as Markdown skill files."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from conflict.claims import content_id
from pipeline.records.whole_files import written_aside
from pipeline.text.cleaning import one_line

MARK = "metadata:\n  source: factfold"
_STAMP = "\n<!-- factfold "


def write_skills(owner: str, lessons: Sequence[Mapping[str, Any]], folder: Path) -> list[Path]:
    """Write a folder for each approved lesson, and remove those of the owner's other lessons.

    The owner names a tenant of one installation. A file's last line has hashes of its owner and its text, so only what
    this owner wrote and nobody edited is ever replaced or removed. Returns the files that were left alone although
    they are edited, or in a lesson's way.
    """
    skills = {folder / skill_name(row) / "SKILL.md": row for row in lessons}
    wanted = {file: _stamped(owner, as_skill(row)) for file, row in skills.items() if row["review"] == "approved"}
    left, withdrawn = [], []
    for file in sorted(folder.glob("*/SKILL.md")):
        found = file.read_text(encoding="utf-8", errors="replace")
        text, _, _ = found.rpartition(_STAMP)
        # The first release wrote no stamp.
        is_untouched = found == _stamped(owner, text) or (file in skills and found == as_skill(skills[file]))
        if not is_untouched and (wanted.pop(file, "") != "" or f"{_STAMP}{content_id(owner)} " in found):
            left.append(file)
        elif is_untouched and file not in wanted:
            withdrawn.append(file)
    for file, text in wanted.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        with written_aside(file, 0o666) as partial:
            partial.write_text(text, encoding="utf-8")
    for file in withdrawn:
        file.unlink()
        with suppress(OSError):
            file.parent.rmdir()
    return left


def _stamped(owner: str, text: str) -> str:
    return f"{text}{_STAMP}{content_id(owner)} {content_id(text)} -->\n"


def skill_name(row: Mapping[str, Any]) -> str:
    slug = "-".join(re.findall(r"[a-z0-9]+", row["title"].lower()))[:50].strip("-")
    return f"{slug or 'lesson'}-{row['id'][:8]}"


def as_skill(row: Mapping[str, Any]) -> str:
    """Render a lesson as a SKILL.md. Its description is a JSON string, so no chat text can add a YAML field."""
    lines = row["text"].replace("<", "&lt;").split("\n")
    sources = ", ".join(one_line(f"{each['channel']}/{each['id']}") for each in row["sources"])
    description = json.dumps(" ".join(lines)[:1000], ensure_ascii=False)
    front = f"---\nname: {skill_name(row)}\ndescription: {description}\n{MARK}\n---"
    body = "\n".join(f"- {line}" for line in lines)
    return f"{front}\n\n{body}\n\nLearned on {row['last_ts']:%Y-%m-%d} from {sources}.\n"
