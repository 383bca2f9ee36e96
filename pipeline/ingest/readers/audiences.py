"""Decides who may read the channels of an import, from its flags and from what the tenant has stored."""

import unicodedata
from collections.abc import Callable, Collection, Generator, Iterable, Mapping
from dataclasses import dataclass, field

from pipeline.records.errors import InputError, Notice
from storage.rows import Visibility

_MOST_NAMES_LISTED = 50

NamedChannels = Collection[tuple[str, str | None]]
"""Pairs of an id and a name."""


@dataclass
class Audiences:
    """The channels that the user names as private or public, each by id or name."""

    private: Collection[str] = ()
    public: Collection[str] = ()
    all_public: bool = False
    stored: Callable[[], Mapping[str, Visibility]] = dict
    """Looks up the tenant's channels. It is called only once the names are known to be good."""
    unpublished: list[str] = field(default_factory=list, init=False)
    """The ids that `closed_among` left private though the user may want them public."""

    def closed_among(
        self, channels: NamedChannels, unsaid: Collection[str] = ()
    ) -> Generator[Notice, None, dict[str, Visibility]]:
        """Yield what the user must be told, and return the visibility of each channel to be read as closed.

        `unsaid` holds the ids whose audience the export does not give. A new one is private unless a flag publishes
        it, and a stored one stays as it is unless `--private` names it.
        """
        private = {each for wanted in self.private for each in ids_named("--private", wanted, channels)}
        public = {_only_id(wanted, channels) for wanted in self.public} | set(unsaid if self.all_public else ())
        stored = self.stored() if unsaid else {}
        closed: dict[str, Visibility] = dict.fromkeys(private, "private")
        closed |= {each: stored[each] for each in unsaid if stored.get(each, "public") != "public"}

        if needless := public.difference(unsaid):
            yield Notice(
                "--public is for an export that does not say who may read a channel, so it changes nothing for: "
                + _shown(needless, channels)
            )
        if kept := public.intersection(unsaid, closed) - private:
            yield Notice(f"An import opens no stored channel, so these stay private: {_shown(kept, channels)}")
        if new := set(unsaid).difference(stored, private, public):
            yield Notice(f"The export does not say who may read these, so they are private: {_shown(new, channels)}")
        self.unpublished = sorted(new | kept)
        return closed | dict.fromkeys(new, "private")


def listed(names: Iterable[str]) -> str:
    names = list(names)
    more = len(names) - _MOST_NAMES_LISTED
    return ", ".join(names[:_MOST_NAMES_LISTED]) + (f" and {more} more" if more > 0 else "")


def ids_named(flag: str, wanted: str, channels: NamedChannels) -> set[str]:
    """Return the ids that a name or id fits. A miss is refused: a typo would give a channel the wrong audience."""
    matches = {
        channel_id
        for channel_id, name in channels
        if _comparable(wanted) in (_comparable(channel_id), name and _comparable(name))
    }
    if not matches:
        with_names = {channel_id for channel_id, name in channels if name}
        known = sorted({name or channel_id for channel_id, name in channels if name or channel_id not in with_names})
        raise InputError(f"{flag} {wanted} matches no channel. The channels are: {listed(known) or 'none'}")
    return matches


def _only_id(wanted: str, channels: NamedChannels) -> str:
    matches = ids_named("--public", wanted, channels)
    if wanted in matches:
        return wanted
    if len(matches) > 1:
        raise InputError(f"--public {wanted} fits more than one channel; give the id: {_shown(matches, channels)}")
    return matches.pop()


def _shown(ids: Collection[str], channels: NamedChannels) -> str:
    names = {channel_id: name for channel_id, name in channels if name and name != channel_id}
    return listed(f"#{names[each]} ({each})" if each in names else each for each in sorted(ids))


def _comparable(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().removeprefix("#").casefold()
