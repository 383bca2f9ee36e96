"""Secrets that are known by a pattern: keys, tokens and private keys."""

import re
from collections.abc import Iterator
from functools import cache

from pipeline.privacy.redaction.span import Span
from pipeline.privacy.redaction.values import is_slug

_LONG_WORD = re.compile(r"[!-~]{20,}")
# Each of these is linear: an open-ended run is possessive, and nothing that could fail comes after it.
_NEWER_PATTERNS = (
    r"ff_(?:all_)?[0-9a-f]{32}",
    r"sk-[\w-]{20}",
    r"(?:github_pat|[rs]k_(?:live|test)|whsec|gsk|dop_v1|shpat|lin_api|ntn)_\w{20}",
    r"(?:hf|npm)_[A-Za-z0-9]{30}",
    r"(?:xapp|xox[a-z])-\d[\w-]{15}",
    r"xoxe\.xox[a-z]-\d[\w-]{15}",
    r"(?:xai|pplx)-[A-Za-z0-9]{40}",
    r"AIza[\w-]{35}",
    r"(?:GOCSPX-|ya29\.)[\w-]{20}",
    r"AGE-SECRET-KEY-1[A-Z0-9]{50}",
    r"bot\d{8,10}:[\w-]{35}",
    r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8}",
    r"https://(?:\w{1,10}\.)?discord(?:app)?\.com/api/webhooks/\d{1,25}/[\w-]{30}",
)
# A library pattern may stop at the length that its keys once had.
_REST_OF_TOKEN = r"(?:\.?[\w-]++)*+"
_PRIVATE_KEY = re.compile(
    r"(?:-{4,5} ?)?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?=.{0,300}?[A-Za-z0-9+/]{20})"
    r".*?(?:END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?(?: ?-{4,5})?|\Z)"
    r"|PuTTY-User-Key-File-\d:.*?(?:Private-MAC: \w+|\Z)",
    re.DOTALL,
)


def find_patterns(text: str) -> Iterator[Span]:
    if "PRIVATE KEY" in text or "PuTTY-" in text:
        yield from (Span(*match.span(), "private key") for match in _PRIVATE_KEY.finditer(text))
    for word in _LONG_WORD.finditer(text):
        for match in _tokens().finditer(text, *word.span()):
            if not is_slug(match[0]):
                yield Span(*match.span(), "key or token")


@cache
def _tokens() -> re.Pattern[str]:
    """Compile one pattern for all keys. The library's detectors never run: they can send a find to its issuer."""
    # Imported on first need, since the library brings an HTTP client with it.
    from detect_secrets.plugins.aws import AWSKeyDetector
    from detect_secrets.plugins.azure_storage_key import AzureStorageKeyDetector
    from detect_secrets.plugins.discord import DiscordBotTokenDetector
    from detect_secrets.plugins.github_token import GitHubTokenDetector
    from detect_secrets.plugins.gitlab_token import GitLabTokenDetector
    from detect_secrets.plugins.mailchimp import MailchimpDetector
    from detect_secrets.plugins.pypi_token import PypiTokenDetector
    from detect_secrets.plugins.sendgrid import SendGridDetector
    from detect_secrets.plugins.slack import SlackDetector
    from detect_secrets.plugins.square_oauth import SquareOAuthDetector
    from detect_secrets.plugins.stripe import StripeDetector
    from detect_secrets.plugins.telegram_token import TelegramBotTokenDetector
    from detect_secrets.plugins.twilio import TwilioKeyDetector

    # Left out: entropy, which takes commit hashes, and the patterns that are quadratic on a long word.
    detectors = (
        *(AWSKeyDetector, AzureStorageKeyDetector, DiscordBotTokenDetector, GitHubTokenDetector, GitLabTokenDetector),
        *(MailchimpDetector, PypiTokenDetector, SendGridDetector, SlackDetector, SquareOAuthDetector, StripeDetector),
        *(TelegramBotTokenDetector, TwilioKeyDetector),
    )
    known = [
        f"(?i:{pattern.pattern})" if pattern.flags & re.IGNORECASE else pattern.pattern
        for detector in detectors
        for pattern in detector().denylist
    ]
    return re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join((*known, *_NEWER_PATTERNS))}){_REST_OF_TOKEN}", re.ASCII)
