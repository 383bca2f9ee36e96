"""Hand a bot's chat to Factfold, and read its memory."""

from factfold_client.client import Client
from factfold_client.errors import FactfoldError, Problem, StillQueued
from factfold_client.place import Place
from factfold_client.records import Claim, Context, Fact, Result, Turn, Visibility
from factfold_client.replica import Replica

__all__ = [
    "Claim",
    "Client",
    "Context",
    "Fact",
    "FactfoldError",
    "Place",
    "Problem",
    "Replica",
    "Result",
    "StillQueued",
    "Turn",
    "Visibility",
]
