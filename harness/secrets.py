"""The one place that knows the secrets in the environment, and removes them from text."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import msgspec

PLACEHOLDER = "[key]"
_NESTING = 2
"""How often a secret may have been quoted."""
_PIECE = 12
"""This many random characters give away a secret that was shortened or excerpted."""

_SECRET_NAME = re.compile(
    r"(?:API_?KEY|TOKEN|SECRET|PASS(?:WORD|WD|PHRASE)|CREDENTIAL)S?\d*(?:_|$)"
    r"|(?:ACCESS|PRIVATE|MASTER)_KEY|_(?:PASS|PAT|AUTH)$",
    re.IGNORECASE,
)
_AMBIGUOUS_NAME = re.compile(r"KEY\d*(?:_|$)", re.IGNORECASE)
"""`STRIPE_KEY` or `SORT_KEY`: only the value can tell."""
_SETTING_NAME = re.compile(r"_(?:DIR|FILE|PATH|NAME|ENV|URL|URI|MODEL|FIELD|TYPE)$", re.IGNORECASE)
_SECRET_HEADER = re.compile(r"auth|key|token|secret|passw|cookie|credential|sig", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_NUMBER = re.compile(r"[\d.,_]+")
_CHANGE_OF_KIND = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])")
_PLAIN_RUN = re.compile(r"[A-Za-z0-9_-]+")
_LONG_RUN = re.compile(rf"[A-Za-z0-9_-]{{{_PIECE},}}")


class _Secrets(NamedTuple):
    """The known secrets, each in every form that it takes in text.

    The longest is first, as one may hold another.
    """

    every: list[str]
    unique: list[str]
    """The secrets that no text holds by chance."""
    traces: list[bytes]
    """For each unique one, a part that JSON writes as it is."""
    pieces: set[str]
    """The stretches of the unique ones that look random."""


class _Environment:
    """Follows the variables that may hold a secret, since an app may renew a token at any time."""

    def __init__(self) -> None:
        self.keys: set[str] = set()
        self._lock = Lock()
        self._watched: list[str] = []
        self._state: tuple[object, ...] = ()
        self._by_variable: dict[str, set[str]] = {}
        self._secrets = _Secrets([], [], [], set())

    def secrets(self, read_all: bool = False) -> _Secrets:
        """Reading every variable is slow, so that waits for a sign of change."""
        if read_all or self._state != self._now():
            with self._lock:
                self._read()
        return self._secrets

    def _now(self) -> tuple[object, ...]:
        return len(os.environ), len(self.keys), *map(os.environ.get, self._watched)

    def _read(self) -> None:
        size = (len(os.environ), len(self.keys))
        variables = dict(os.environ)
        self._watched = [
            name for name, value in variables.items() if name in self.keys or _may_hold(name, value)
        ]
        # A token that was replaced may still be valid.
        self._by_variable = {
            name: {
                *self._by_variable.get(name, ()),
                *_held(name, variables[name], name in self.keys),
            }
            for name in self._watched
        }
        self._secrets = _in_all_forms(frozenset().union(*self._by_variable.values()))
        self._state = *size, *map(variables.get, self._watched)


_environment = _Environment()


def declare_key(variable: str) -> None:
    """The variable holds an API key, whatever its name."""
    _environment.keys.add(variable)


def scrub_message(text: str) -> str:
    """Removes secrets from an error message, where removing too much does no harm."""
    secrets = _environment.secrets(read_all=True)
    return _without_pieces(secrets.pieces, _without(secrets.every, text))


def scrub_text(text: str) -> str:
    """Removes secrets from a text that quotes answers and data.

    It leaves the words that may be there by chance.
    """
    secrets = _environment.secrets()
    return _without_pieces(secrets.pieces, _without(secrets.unique, text))


def scrub_value(value: Any) -> Any:
    """Plain data with no secret in any of its texts."""
    secrets = _environment.secrets()
    return _scrubbed(secrets, value) if secrets.unique else value


def scrub_json(encoded: bytes) -> bytes:
    """Returns the very same object if it holds no secret. It is decoded only if it may hold one."""
    secrets = _environment.secrets()
    if not any(trace in encoded for trace in secrets.traces):
        return encoded
    value = json.loads(encoded.decode(errors="replace"))
    if (clean := _scrubbed(secrets, value)) == value:
        return encoded
    return json.dumps(clean, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def holds_secret(value: object) -> bool:
    """Whether a secret occurs in the value, which may be anything that msgspec can encode."""
    if not _environment.secrets().traces:
        return False
    encoded = msgspec.json.encode(value)
    return scrub_json(encoded) is not encoded


def _without(secrets: list[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, PLACEHOLDER)
    return text


def _without_pieces(pieces: set[str], text: str) -> str:
    def kept(run: re.Match[str]) -> str:
        return run[0] if pieces.isdisjoint(_stretches(run[0])) else PLACEHOLDER

    return _LONG_RUN.sub(kept, text) if pieces else text


def _stretches(run: str) -> Iterator[str]:
    return (run[start : start + _PIECE] for start in range(len(run) - _PIECE + 1))


def _scrubbed(secrets: _Secrets, value: Any) -> Any:
    """Data loses a piece only beside a whole secret, as a grade's excerpt of the answer does.

    A piece alone may be innocent: all JSON Web Tokens begin alike.
    """
    found: set[str] = set()

    def without_secrets(text: str) -> str:
        if (clean := _without(secrets.unique, text)) != text:
            found.update(secret for secret in secrets.unique if secret in text)
        return clean

    value = _with_texts_changed(without_secrets, value)
    pieces = _pieces(found)
    return _with_texts_changed(partial(_without_pieces, pieces), value) if pieces else value


def _with_texts_changed(change: Callable[[str], str], value: Any) -> Any:
    changed = partial(_with_texts_changed, change)
    if isinstance(value, dict):
        return {changed(key): changed(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(changed, value))
    return change(value) if isinstance(value, str) else value


def _pieces(secrets: Iterable[str]) -> set[str]:
    runs = {run for secret in secrets for run in _LONG_RUN.findall(secret)}
    return {piece for run in runs for piece in _stretches(run) if _is_generated(piece)}


def _may_hold(name: str, value: str) -> bool:
    is_named = _SECRET_NAME.search(name) or _AMBIGUOUS_NAME.search(name)
    return bool(is_named) or name.endswith("_HEADERS") or "://" in value


def _held(name: str, value: str, is_key: bool) -> Iterator[str]:
    for password in _URL_PASSWORD.findall(value):
        yield from (password, unquote(password))
    if name.endswith("_HEADERS"):
        yield from _header_secrets(value)
    elif is_key or _is_secret(name, value):
        yield value.strip()


@lru_cache(maxsize=1)
def _in_all_forms(found: frozenset[str]) -> _Secrets:
    def forms(secrets: Iterable[str]) -> list[str]:
        return sorted({form for each in secrets for form in _forms(each)}, key=len, reverse=True)

    unique = forms(filter(_is_unique, found))
    traces = {max(_PLAIN_RUN.findall(each), key=len, default="").encode() for each in unique}
    return _Secrets(forms(filter(_is_no_word, found)), unique, list(traces), _pieces(unique))


def _forms(secret: str) -> set[str]:
    """Text may hold it on one line, in JSON, in Python's `repr` or in a URL."""
    forms = {secret, " ".join(secret.split())}
    for _ in range(_NESTING):
        in_json = (json.dumps(each, ensure_ascii=way) for each in forms for way in (False, True))
        forms |= {quoted[1:-1] for quoted in [*in_json, *map(repr, forms)]}
    return forms | {quote(secret, safe="", errors="replace")}


def _header_secrets(headers: str) -> list[str]:
    """The secrets in lines such as `Authorization: Bearer abc`, or `api-key=abc,team=x`."""
    pairs = re.findall(r"([\w-]+)\"?\s*[:=]\s*\"?(?:(?:Bearer|Basic) )?([^\n,\"]+)", headers)
    return [v.strip() for name, v in pairs if _SECRET_HEADER.search(name) or _is_unique(v.strip())]


def _is_secret(name: str, value: str) -> bool:
    if not (_SECRET_NAME.search(name) or (_AMBIGUOUS_NAME.search(name) and _is_generated(value))):
        return False
    with suppress(OSError):
        if value.startswith("/") and Path(value).exists():  # It names the file with the secret.
            return False
    return not _SETTING_NAME.search(name)


def _is_no_word(value: str) -> bool:
    """A stand-in such as `none` or `anything` is no secret."""
    return len(value) >= (20 if value.isalpha() else 7) and not _NUMBER.fullmatch(value)


def _is_generated(value: str) -> bool:
    """True of a random key, and not of `password123` or `gpt-4o-mini`."""
    return len(value) >= 10 and len(_CHANGE_OF_KIND.findall(value)) >= 4


def _is_unique(value: str) -> bool:
    return _is_no_word(value) and (len(value) >= 20 or _is_generated(value))
