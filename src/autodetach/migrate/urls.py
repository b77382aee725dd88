"""Telling git URLs from paths, and keeping their credentials out of what is shown or stored."""

from __future__ import annotations

import re
from urllib.parse import unquote

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://|[^/]+:")  # the second is scp's `host:path`
_LOGIN = re.compile(r"([^/]*)@")
# A password that was pasted unescaped may hold a `/`, but a port is no password.
_UNESCAPED_LOGIN = re.compile(r"([^/:@\[]*:(?!\d+/)[^@]*/[^@]*(?:@[^/]*)?)@")
_URL_IN_TEXT = re.compile(r"\w+://[^\s']+")


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def public(url: str) -> str:
    """`url` without its credentials."""
    return _split(url)[0]


def scrubbed(text: str, url: str = "") -> str:
    """One of git's messages without the credentials of `url`, or of any URL that it quotes."""
    shown, secrets = _split(url)
    text = _URL_IN_TEXT.sub(lambda found: public(found[0]), text.replace(url, shown))
    for secret in filter(None, (*secrets, *map(unquote, secrets))):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return text


def _split(url: str) -> tuple[str, list[str]]:
    """What may be shown of `url`, and what may not."""
    if not is_url(url) or url.startswith("file:"):
        return url, []
    scheme = url[: url.index("://") + 3] if "://" in url else ""
    rest, secrets = url.removeprefix(scheme), []
    if login := (scheme and _UNESCAPED_LOGIN.match(rest)) or _LOGIN.match(rest):
        user, _, password = login[1].partition(":")
        rest, secrets = rest[login.end() :], [password]
        if not scheme or "ssh" in scheme.lower():  # there the user is needed, and is no secret
            rest = f"{user}@{rest}"
        else:
            secrets.append(user)
    if scheme.lower().startswith("http"):
        rest, _, query = rest.partition("?")
        secrets.append(query)
    return scheme + rest, secrets
