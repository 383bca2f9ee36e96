"""Lessons as Markdown skill files."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from conflict.claims import content_id
from pipeline.text.cleaning import one_line

MARK = "metadata:\n  source: factfold"
_STAMP = "\n<!-- factfold "


def write_skills(tenant: str, lessons: Sequence[Mapping[str, Any]], folder: Path) -> list[Path]:
    """Write a folder for each approved lesson, and remove those of the tenant's other lessons.

    A file's last line has hashes of its tenant and its text, so only what this tenant wrote and nobody edited is ever
    replaced or removed. Returns the files that were left alone although they are edited, or in a lesson's way.
    """
    skills = {folder / skill_name(row) / "SKILL.md": row for row in lessons}
    wanted = {file: _stamped(tenant, as_skill(row)) for file, row in skills.items() if row["review"] == "approved"}
    left = []
    for file in sorted(folder.glob("*/SKILL.md")):
        found = file.read_text(encoding="utf-8", errors="replace")
        text, _, _ = found.rpartition(_STAMP)
        # The first release wrote no stamp.
        is_untouched = found == _stamped(tenant, text) or (file in skills and found == as_skill(skills[file]))
        if not is_untouched and (wanted.pop(file, "") != "" or f"{_STAMP}{content_id(tenant)} " in found):
            left.append(file)
        elif is_untouched and file not in wanted:
            file.unlink()
            with suppress(OSError):
                file.parent.rmdir()
    for file, text in wanted.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    return left


def _stamped(tenant: str, text: str) -> str:
    return f"{text}{_STAMP}{content_id(tenant)} {content_id(text)} -->\n"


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
