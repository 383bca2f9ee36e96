"""Hand a bot's chat to Factfold, and read its memory."""

from factfold_client.client import Client
from factfold_client.errors import FactfoldError, Problem, StillQueued
from factfold_client.place import Place
from factfold_client.records import Claim, Fact, Turn, Visibility

__all__ = ["Claim", "Client", "Fact", "FactfoldError", "Place", "Problem", "StillQueued", "Turn", "Visibility"]
