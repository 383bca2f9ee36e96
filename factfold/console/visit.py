"""One request of a signed-in analyst."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Annotated
from urllib.parse import parse_qsl, urlencode

from fastapi import Depends, HTTPException, Request, Response

from factfold.console.rendering import ROOT, rendered
from factfold.console.sign_in import back_to, check_form, form_proof, remember_actor, remembered_actor, token_of
from factfold.http.auth import authorize
from factfold.http.services import Services, Shared
from pipeline.review.rulings import BadRuling, NoSuchEntry, RuledMeanwhile, Signature
from pipeline.text.cleaning import clean
from storage import conflict_log
from storage.reading import Reader
from storage.tokens import Grant, Scope

MOST_COUNTED = 100
FIELD_CHARACTERS = 10_000
NO_SUCH_CHANNEL = "This address names a channel that does not exist, or that your token may not read."
AFTERMATH = ("ruled", "about", "place", "retried")
"""The parameters that tell a page what was just done on it, and that no link passes on."""


@dataclass(frozen=True)
class Visit:
    request: Request
    services: Services
    grant: Grant
    fields: Mapping[str, str]
    """The query parameters, overridden by the fields of a posted form."""

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        """Read public memory, and that of the private channel in the address if the token was granted it."""
        with self.services.database.connection() as connection:
            reader = Reader.for_channel(connection, self.grant.tenant, self["channel"] or None, self.grant.channels)
            if reader.channel and reader.channel_called(reader.channel) is None:
                grant = self.command("token create --scope review --channel ID")
                raise HTTPException(404, f"{NO_SUCH_CHANNEL} `{grant}` grants a private one.")
            yield reader

    @property
    def acted_on(self) -> str:
        """The id of the row whose form was just carried out, or refused."""
        return self["id"] if self.request.method == "POST" else self["ruled"]

    @property
    def address(self) -> tuple[str, dict[str, str]]:
        """The path and parameters of the page that the analyst is on. A form posts them as `back`."""
        path, query = self.request.url.path, self.request.url.query
        if self.request.method == "POST" and self["back"].startswith(f"{ROOT}/"):
            path, _, query = self["back"].partition("?")
        return path, {name: value for name, value in parse_qsl(query) if name not in AFTERMATH}

    def signature(self) -> Signature:
        """Say who signs the posted form, and why. Raises BadRuling."""
        return Signature.checked(self["actor"], self["reason"], self.grant.id)

    def command(self, words: str) -> str:
        """Word a command for the analyst to run, so that it acts on the tenant that they are looking at."""
        tenant = self.grant.tenant
        return f"factfold {words}" + ("" if tenant == "default" else f" --tenant {shlex.quote(tenant)}")

    def link(self, page: str, **parameters: object) -> str:
        """Build the address of a page, keeping the channel that the analyst has chosen."""
        return _address(f"{ROOT}/{page}", {"channel": self["channel"]} | parameters)

    def varied(self, **changes: object) -> str:
        """Build the address of this page with some parameters changed, and all others kept."""
        path, parameters = self.address
        return _address(path, parameters | changes)

    def page(self, reader: Reader, template: str, status: int = 200, /, **content: object) -> Response:
        frame = {
            "visit": self,
            "link": self.link,
            "here": self.varied(),
            "proof": form_proof(token_of(self.request) or ""),
            "actor": self["actor"] or clean(remembered_actor(self.request, self.grant.id)),
            "audience": reader.audience,
            "channel_label": cache(lambda id_: reader.channel_labels([id_]).get(id_)),
            "private_channels": reader.rows("private_channels", granted=self.grant.channels),
            "waiting": conflict_log.open_count(reader.connection, reader.tenant, reader.audience, MOST_COUNTED),
            "faults": {},
            "is_stale": status == 409,
        }
        return rendered(template, status, **frame | content)

    def carry_out(
        self, act: Callable[[], None], page: Callable[["Visit", int, dict[str, str]], Response], if_gone: str
    ) -> Response:
        """Do what a row's form asks, and return to that row. A refusal is shown there, on `page`."""
        try:
            act()
        except NoSuchEntry:
            raise HTTPException(404, if_gone) from None
        except BadRuling as error:
            return page(self, 422, {error.field: str(error)})
        except RuledMeanwhile as error:
            return page(self, 409, {"action": str(error)})
        return self.done(self.varied(ruled=self["id"], about=self["about"], place=self["place"]))

    def done(self, address: str) -> Response:
        """Redirect after a form, and keep the analyst's name for the next one."""
        response = back_to(address)
        if self["actor"]:
            remember_actor(self.request, response, self.grant.id, self["actor"])
        return response


def _address(path: str, parameters: Mapping[str, object]) -> str:
    given = {name: value for name, value in parameters.items() if value}
    return path + (f"?{urlencode(given)}" if given else "")


async def _fields(request: Request) -> dict[str, str]:
    given = dict(request.query_params)
    if request.method == "POST":
        async with request.form(max_files=0) as form:
            given |= {name: str(value) for name, value in form.items()}
    return {name: clean(text[:FIELD_CHARACTERS]).strip() for name, text in given.items()}


def _visit(request: Request, services: Shared, fields: Annotated[dict[str, str], Depends(_fields)]) -> Visit:
    grant = authorize(services, token_of(request), request.headers, None)
    visit = Visit(request, services, grant, fields)
    if not grant.allows(Scope.REVIEW):
        create = visit.command("token create --scope review")
        raise HTTPException(403, f"This needs a token with the scope review: `{create}`.")
    if request.method == "POST":
        check_form(request, fields.get("proof", ""))
    return visit


Analyst = Annotated[Visit, Depends(_visit)]
