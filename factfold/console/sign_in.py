"""Keep a review token in a cookie, and check that a form came from one of our own pages."""

import hmac
from typing import Annotated
from urllib.parse import quote, unquote, urlencode

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from factfold.console.rendering import ROOT, rendered
from factfold.http.auth import bearer
from storage.tokens import ALL_TENANTS_PREFIX

COOKIE_SECONDS = 30 * 24 * 3600
ONE_TENANT = "The console shows one tenant: `factfold token create --scope review --tenant NAME`."

router = APIRouter()


def token_of(request: Request) -> str | None:
    return bearer(request.headers) or request.cookies.get(_cookie_name(request))


def form_proof(token: str) -> str:
    return hmac.new(token.encode(errors="replace"), b"console form", "sha256").hexdigest()


def remembered_actor(request: Request, token_id: str | None) -> str:
    """Return the name that this browser last signed with, unless that was under another token."""
    owner, _, actor = unquote(request.cookies.get(_actor_cookie_name(request), "")).partition(" ")
    return actor if owner == token_id else ""


def remember_actor(request: Request, response: Response, token_id: str | None, actor: str) -> None:
    _keep(response, _actor_cookie_name(request), f"{token_id} {actor}")


def check_form(request: Request, proof: str) -> None:
    _refuse_other_sites(request)
    if not hmac.compare_digest(proof.encode(errors="replace"), form_proof(token_of(request) or "").encode()):
        raise HTTPException(
            403, "This form is not from the console, or you have signed in again since. Reload its page."
        )


def from_link(request: Request) -> Response | None:
    """Move the token of a sign-in link into the cookie, and out of the address bar."""
    if request.method != "GET" or "token" not in request.query_params:
        return None
    rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
    return _signed_in(request, request.query_params["token"], request.url.path + (f"?{rest}" if rest else ""))


def form(request: Request) -> Response:
    wanted = f"{request.url.path}?{request.url.query}" if request.method == "GET" else f"{ROOT}/"
    return rendered("sign_in.html", 401, next=wanted.removesuffix("?"), was_refused=bool(token_of(request)))


@router.post("/sign-in")
def sign_in(request: Request, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "") -> Response:
    _refuse_other_sites(request)
    return _signed_in(request, token, next)


@router.post("/sign-out")
def sign_out(request: Request) -> Response:
    _refuse_other_sites(request)
    response = back_to("")
    response.delete_cookie(_cookie_name(request), ROOT)
    response.delete_cookie(_actor_cookie_name(request), ROOT)
    return response


def back_to(address: str) -> Response:
    """Redirect to a page of the console. Any other address leads to its front page."""
    return RedirectResponse(address if address.startswith(f"{ROOT}/") else f"{ROOT}/", 303)


def _signed_in(request: Request, token: str, address: str) -> Response:
    if token.strip().startswith(ALL_TENANTS_PREFIX):
        # Not raised, since a link is handled outside the application's handlers of errors.
        return rendered("problem.html", 403, message=ONE_TENANT)
    response = back_to(address)
    _keep(response, _cookie_name(request), token.strip()[:200])
    return response


def _keep(response: Response, cookie: str, text: str) -> None:
    # Lax, so that a shared link opens signed in.
    response.set_cookie(cookie, quote(text, errors="replace"), COOKIE_SECONDS, path=ROOT, httponly=True, samesite="lax")


def _refuse_other_sites(request: Request) -> None:
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise HTTPException(403, "A form on another site cannot act here.")


def _cookie_name(request: Request) -> str:
    # Cookies ignore ports, and several homes can run on one host.
    return f"factfold_{request.url.port or 0}"


def _actor_cookie_name(request: Request) -> str:
    return f"{_cookie_name(request)}_actor"
