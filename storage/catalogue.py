"""The default key catalogue, with a tenant's own additions."""

from functools import lru_cache
from importlib.resources import files

from conflict.catalogue import Catalogue


@lru_cache(maxsize=256)
def with_additions(additions: str = "") -> Catalogue:
    return Catalogue.parse(files("storage").joinpath("catalogue.toml").read_text(encoding="utf-8"), additions)
