"""Embed on an OpenAI-compatible server, in requests of a size that it takes, and within a tenant's budget."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial

from pipeline.models.embedders import Embedder, Vectors
from pipeline.models.endpoint import Endpoint, http_client
from pipeline.models.failures import Complaint
from pipeline.models.store import ModelUnavailable
from pipeline.text.tokens import BYTES_PER_TOKEN
from storage import locks, providers, tenants
from storage.database import Database

# OpenAI takes 2,048 texts and 300,000 tokens in a request, and a token is at least a byte.
REQUEST_TEXTS, REQUEST_BYTES = 2048, 300_000
SHORTEST_OPENING = 50

CountTokens = Callable[[int], object]


class BudgetSpent(ModelUnavailable):
    pass


class _Refused(ModelUnavailable):
    """The server may take fewer texts, or other ones."""


def embed_for(database: Database, embedder: Embedder, tenant: str, texts: Sequence[str]) -> Vectors:
    """Embed a tenant's texts. A hosted embedder is paid from its budget, and raises BudgetSpent if that is gone."""
    if not isinstance(embedder, HostedEmbedder):
        return embedder.embed(texts)
    with database.connection() as connection:
        if tenants.over_budget(connection, [tenant]):
            raise BudgetSpent(f"The embedder {embedder.model} waits, as {tenants.BUDGET_SPENT}")
    spent: list[int] = []
    started = time.monotonic()
    try:
        return embedder.embed_counting(texts, spent.append)
    finally:
        if spent:
            with database.transaction() as connection:
                locks.lock_shared(connection, tenant)
                providers.count_embedding(connection, tenant, embedder.model, sum(spent), time.monotonic() - started)


class HostedEmbedder(Embedder):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(f"openai:{endpoint.model}")
        self._endpoint = endpoint
        self._client = http_client(endpoint)
        self.texts_at_once = REQUEST_TEXTS

    def embed_counting(self, texts: Sequence[str], count: CountTokens) -> Vectors:
        """Embed, and tell `count` the tokens of each request that is answered."""
        return self._unit_vectors(partial(self._encode_all, count=count), texts)

    def _load(self) -> Callable[[Sequence[str]], list[list[float]]]:
        return partial(self._encode_all, count=lambda _: None)

    def _encode_all(self, texts: Sequence[str], count: CountTokens) -> list[list[float]]:
        vectors: list[list[float]] = []
        while batch := _within_a_request(texts[len(vectors) : len(vectors) + self.texts_at_once]):
            try:
                vectors += self._post(batch, count)
            except _Refused:
                # If it comes down to one text, the number of them was not the cause.
                self.texts_at_once = len(batch) // 2 or REQUEST_TEXTS
                if len(batch) == 1:
                    vectors.append(self._encode_refused(batch[0], count))
        return vectors

    def _encode_refused(self, text: str, count: CountTokens) -> list[float]:
        """Embed as much of a text's opening as the server takes, so that one text never holds up the rest."""
        [harmless] = self._post(["ready"], count)
        while len(text := text[: len(text) // 2]) >= SHORTEST_OPENING:
            try:
                return self._post([text], count)[0]
            except _Refused:
                continue
        return [0] * len(harmless)

    def _post(self, texts: Sequence[str], count: CountTokens) -> list[list[float]]:
        sent = {"model": self._endpoint.model, "input": texts}
        response = self._client.post(self._endpoint.url("embeddings"), json=sent)
        if not response.is_success or (answer := response.json()).get("error"):
            complaint = Complaint.read(response.status_code, response.headers, response.text)
            failure = _Refused if complaint.is_in_doubt or complaint.bad_reply() else ModelUnavailable
            raise failure(f"The embedder {self.model} failed: {complaint.outage().reason}")
        estimate = math.ceil(sum(len(text.encode()) for text in texts) / BYTES_PER_TOKEN)
        count(int((answer.get("usage") or {}).get("prompt_tokens") or estimate))
        if len(data := answer["data"]) != len(texts):
            raise ModelUnavailable(f"The embedder {self.model} gave {len(data)} vectors for {len(texts)} texts")
        return [each["embedding"] for each in sorted(data, key=lambda each: each.get("index") or 0)]


def _within_a_request(texts: Sequence[str]) -> Sequence[str]:
    size = 0
    for index, text in enumerate(texts):
        size += len(text.encode())
        if index and size > REQUEST_BYTES:
            return texts[:index]
    return texts
