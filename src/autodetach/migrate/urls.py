"""Telling git URLs from paths, and keeping their credentials out of what is shown or stored."""

from __future__ import annotations

import re
from dataclasses import dataclass
from urllib.parse import unquote

_HIDDEN = "***"
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://|[^/]+:")  # the second is scp's `host:path`
_URL_IN_TEXT = re.compile(r"\w+://(?:\S*@)?[^\s']+")
_AFTER_SCHEME = r"""(?x)
    (?: [^/:@]*@ )? (?: [^/:@]*\.[^/:@]* | localhost | \[[^/@]*\] ) /  # a host with no port
  | [^/:@]+@[^/:@]+/  # a user with no password
  | [^/@]*:\d+/ (?: @[^@]* | [^@]*@[^/@]*\.git/? ) $  # a port, then `@team/a` or `a@2.git`
"""
_WITHOUT_SCHEME = r"[^/:@]+@[^/:@]+:[^@]*/|[^/:@]+:[^@]*/[^@]*@[^/:@]*$"
# A password whose `@host` is missing, as when a list file's comment has cut it off.
_NO_PORT = re.compile(r"(?P<user>[^/:\[]*):(?!\d*(?:/|$))(?P<password>.*)", re.DOTALL)
_LOGIN_IN_PATH = re.compile(r".*:.*@|.*@(?=[\w-]+(?:\.[\w-]+)+[/:])", re.DOTALL)


@dataclass(frozen=True)
class _Parts:
    shown: str
    user: str = ""  # unless it is shown; a token is often given in its place
    password: str = ""
    query: str = ""
    clear: bool = True


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def public(url: str) -> str:
    """`url` without its credentials, or anything that may be part of them."""
    return _split(url).shown


def public_path(path: str) -> str:
    """A path that leads nowhere, and so may be a mistyped URL, without what looks like a login."""
    return re.sub(r"\?.*=.*", "", _LOGIN_IN_PATH.sub(f"{_HIDDEN}@", path, count=1))


def is_clear(url: str) -> bool:
    """False if git would take part of the login for the host, and send the rest there as a path."""
    return _split(url).clear


def has_password(url: str) -> bool:
    return bool(_split(url).password)


def scrubbed(text: str, *known: str) -> str:
    """A message without the credentials of the `known` URLs, or of any URL that it quotes."""
    secrets: set[str] = set()
    for url in known:
        parts = _split(url)
        text = text.replace(url, parts.shown)
        secrets |= {parts.user, parts.password, parts.query, *re.findall("=([^&]+)", parts.query)}
    text = _URL_IN_TEXT.sub(lambda found: public(found[0]), text)
    for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", _HIDDEN, text)
    return text


def _split(url: str) -> _Parts:
    if not is_url(url) or url.startswith("file:///"):
        return _Parts(url)
    scheme = found[0] if (found := re.match(r"[^/@]*://", url)) else ""
    rest = url.removeprefix(scheme)
    # A password that was pasted unescaped may hold any character, so the login runs to the last
    # `@`, unless the URL has a form in which all after the first `/` can only be a path.
    has_plain_path = re.match(_AFTER_SCHEME if scheme else _WITHOUT_SCHEME, rest)
    login = (rest.partition("/")[0] if has_plain_path else rest).rpartition("@")[0]
    rest = rest.removeprefix(f"{login}@")
    user, _, password = login.partition(":")
    if scheme and not login and (cut := _NO_PORT.fullmatch(rest)):
        return _Parts(scheme + _HIDDEN, cut["user"], cut["password"], clear=False)
    if re.search(r"/.*\?", login):  # the `@` may be in a query, whose end is as secret
        return _Parts(scheme + _HIDDEN, user, password, rest, clear=False)
    clear, query = not re.search(r"[/?#]", login), ""
    if "http" in scheme.lower() and (mark := re.search(r"[?#]", rest)):
        rest, query = rest[: mark.start()], rest[mark.end() :]
    if login and clear and (not scheme or "ssh" in scheme.lower()):
        rest, user = f"{user}@{rest}", ""  # there the user is needed, and is no secret
    return _Parts(scheme + rest, user, password, query, clear)
