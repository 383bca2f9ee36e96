"""Hand a bot's chat to Factfold, and read its memory."""

from factfold_client.client import Client
from factfold_client.errors import FactfoldError, Problem, StillQueued
from factfold_client.place import Place
from factfold_client.records import Claim, Context, Digest, Fact, Member, Result, StoredTurn, Turn, Visibility
from factfold_client.replica import Replica

__all__ = [
    "Claim",
    "Client",
    "Context",
    "Digest",
    "Fact",
    "FactfoldError",
    "Member",
    "Place",
    "Problem",
    "Replica",
    "Result",
    "StillQueued",
    "StoredTurn",
    "Turn",
    "Visibility",
]
