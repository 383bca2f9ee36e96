"""The keys that facts can have, and how each behaves in a conflict."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

MIN_CONFIDENCE = 0.5
NOTE = "note"
"""The key of remarks that are kept as they were written."""
# tomllib takes memory by the square of a dotted key's parts.
_LONG_DOTTED_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){50}""")
_TOO_DEEP = "the TOML is nested too deeply; a catalogue holds one table of plain fields for each key"


class CatalogueError(ValueError):
    pass


class KeySpec(BaseModel):
    """How a key behaves. The defaults describe a free key: one that no catalogue lists."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    description: str = ""
    values: tuple[str, ...] = ()
    """The only values that the key takes. Empty means any."""
    examples: tuple[Annotated[str, Field(pattern=r"\[[^\[\]]+\]")], ...] = ()
    """Sentences that state the fact, with the value in square brackets."""
    cardinality: Literal["one", "many"] = "one"
    half_life_days: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 365
    min_confidence: Annotated[float, Field(ge=0, le=1)] = MIN_CONFIDENCE
    aliases: tuple[str, ...] = ()
    opposite: str | None = None
    permanent: bool = False
    impact: Literal["normal", "high"] = "normal"
    sensitivity: Literal["normal", "sensitive"] = "normal"


FREE_KEY = KeySpec()


def key_name(text: str) -> str:
    """Normalise a key: `Locker Number` and `locker-number` are both `locker_number`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", text).casefold()).strip("_")


@dataclass(frozen=True)
class Catalogue:
    keys: Mapping[str, KeySpec]
    aliases: Mapping[str, str]

    @classmethod
    def parse(cls, *documents: str) -> "Catalogue":
        """Read TOML documents; a later one adds keys or overrides single fields of an earlier one."""
        tables: dict[str, dict[str, Any]] = {}
        for document in documents:
            for name, table in _parsed(document).items():
                if not isinstance(table, dict):
                    raise CatalogueError(f"{name}: each key is a table, such as [{name}]")
                tables.setdefault(key_name(name), {}).update(table)
        keys = _pair_opposites({name: _validated(name, table) for name, table in tables.items()})
        aliases = {key_name(alias): name for name, spec in keys.items() for alias in spec.aliases}
        return cls(keys, {alias: name for alias, name in aliases.items() if alias not in keys})

    def canonical(self, key: str) -> str:
        return self.aliases.get(key, key)

    def spec(self, key: str) -> KeySpec:
        return self.keys.get(self.canonical(key), FREE_KEY)

    def slot_keys(self, key: str) -> tuple[str, ...]:
        """The keys that share this key's slot: itself, and its opposite if it has one."""
        key = self.canonical(key)
        opposite = self.spec(key).opposite
        return tuple(sorted((key, opposite))) if opposite else (key,)

    def slot(self, key: str) -> str:
        return self.slot_keys(key)[0]

    def spellings(self, slot: str) -> list[str]:
        """Every key under which a claim belongs to the slot."""
        keys = self.slot_keys(slot)
        return [*keys, *(alias for alias, key in self.aliases.items() if key in keys)]

    def with_same_keys(self, pairs: Iterable[tuple[str, str]]) -> "Catalogue":
        """Apply verdicts that two keys are the same. They never chain, and never join two listed keys."""
        aliases = dict(self.aliases)
        for pair in sorted(pairs):
            kept, merged = sorted(pair, key=lambda key: (self.canonical(key) not in self.keys, key))
            kept = self.canonical(kept)
            if merged not in self.keys and not {kept, merged} & aliases.keys() and merged not in aliases.values():
                aliases[merged] = kept
        return replace(self, aliases=aliases)


def _parsed(document: str) -> dict[str, Any]:
    if _LONG_DOTTED_KEY.search(document):
        raise CatalogueError(_TOO_DEEP)
    try:
        return tomllib.loads(document)
    except RecursionError:
        raise CatalogueError(_TOO_DEEP) from None
    except ValueError as error:
        raise CatalogueError(f"not valid TOML: {error}") from error


def _validated(name: str, table: dict[str, Any]) -> KeySpec:
    try:
        return KeySpec.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
        raise CatalogueError(f"[{name}] {first['loc'][0]}: {first['msg']}") from error


def _pair_opposites(keys: dict[str, KeySpec]) -> dict[str, KeySpec]:
    for name in list(keys):
        spec = keys[name]
        if spec.opposite is None:
            continue
        other = keys.get(spec.opposite)
        if other is None or spec.opposite == name or other.opposite not in (None, name):
            raise CatalogueError(f"[{name}] opposite: {spec.opposite!r} must be a listed key with no other opposite")
        if other.cardinality != spec.cardinality:
            raise CatalogueError(f"[{name}] cardinality: must equal that of its opposite, {spec.opposite!r}")
        keys[spec.opposite] = other.model_copy(update={"opposite": name})
    return keys
