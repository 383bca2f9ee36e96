"""A scripted model that keeps the bill of each stage, and forgets the requests."""

import threading
from collections import defaultdict
from collections.abc import Callable

from evals.plausible_script import plausible_script, with_usage
from evals.scripted_model import Request, Response, ScriptedModel
from pipeline.bill.estimates import Spending


def stage_of(request: Request) -> str:
    if "input" in request.body:
        return "embedding"
    return "reconciling" if request.is_for_the_judge else "night" if request.conversations else "extraction"


class MeteredModel(ScriptedModel):
    def __init__(self, script: Callable[[Request], Response] = plausible_script) -> None:
        super().__init__(self._metered)
        self.spent: dict[str, Spending] = defaultdict(Spending)
        self._script = script
        self._counting = threading.Lock()

    def _metered(self, request: Request) -> Response:
        self.requests.clear()
        response = with_usage(request, self._script(request))
        assert isinstance(response.body, dict)
        usage = response.body["usage"]
        with self._counting:
            self.spent[stage_of(request)].add(1, usage["prompt_tokens"], usage["completion_tokens"])
        return response
