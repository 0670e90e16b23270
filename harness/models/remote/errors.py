"""What a provider's error means: try again, change the request, fail the sample, or stop."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from harness.core.calls import CallFailed, Failure, Reply
from harness.errors import user_error
from harness.specs.model import ModelSpec

LONGEST_WAIT_S = 300

_TOO_LONG = re.compile(r"context[_ ](length|window|size)|too long")
_ONE_SAMPLE = re.compile(
    rf"{_TOO_LONG.pattern}|content[_ ](filter|policy)|moderation|flagged|invalid_prompt"
    r"|request too large"
)
_NO_CREDIT = re.compile(
    r"insufficient[_ ](quota|credit|balance)|credit balance|billing_hard_limit"
    r"|api usage limits|budget[_ ](has been )?exceeded|exceeded ?budget"
)
_BAD_KEY = re.compile(r"(invalid|incorrect|valid)[_ ]api[_ ]key|api[_ ]key[_ ](not valid|inv|exp)")
_NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|not a valid) model|model \S+ (does not exist|not found)"
    r"|is pinned to"
)
_REFUSAL = re.compile(
    r"unsupported|unknown|unexpected|unrecognized|deprecated|invalid|must be"
    r"|not (support|allowed|permitted|enabled|available)"
)
_RESPONSES_API = re.compile(
    r"/responses\b|responses api|not a chat model|unsupported_api_for_model"
)
_SCHEMA = re.compile(r"response.format|schema|grammar|structured|guided")
_WAIT = re.compile(r"(?:try again|retry) (?:in|after) ((?:[\d.]+ ?[a-z]+)+)")
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|[hms])")
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}


@dataclass
class Transient(Failure):
    """An attempt that may go better next time."""

    cause: str
    kind: Literal["error", "refused", "timeout", "unreachable"] = "error"
    """`refused`: the server has more work than it allows."""
    retry_after: float = 0
    billed: Reply | bool = False


class PromptRefused(CallFailed):
    """The server blames this prompt, such as for its length, and may take others."""


@dataclass(frozen=True)
class ServerError:
    status: int
    message: str
    code: str = ""
    param: str = ""
    retry_after: float = 0

    @classmethod
    def read(cls, status: int, body: Any, headers: Mapping[str, str]) -> "ServerError":
        """Takes the shapes of OpenAI, Gemini (in a list), vLLM (bare) and FastAPI (`detail`)."""
        error = body[0] if isinstance(body, list) and body else body
        if isinstance(error, dict):
            error = error.get("error") or error.get("detail") or error
        if not isinstance(error, dict):
            error = {"message": error}
        code = str(error.get("code") or "")
        if status < 300:  # A gateway that had already sent its 200 puts the status in the body.
            status = int(code) if re.fullmatch(r"[45]\d\d", code) else 502
        message = str(error.get("message", error) or "no message")
        code = f"{code} {error.get('type') or ''}"
        wait = _wait_in_headers(headers) or _wait_in_body(message, error.get("details"))
        return cls(status, message, code, str(error.get("param") or ""), wait)

    def named_settings(self, fields: Mapping[str, str]) -> set[str]:
        """The settings that the error names. `fields` has each one's name in the request."""
        if self.status not in (400, 403, 422) or self._says(_ONE_SAMPLE):
            return set()
        return self._in_param(fields) or {
            name for name, f in fields.items() if re.search(rf"\b{re.escape(f)}\b", self.message)
        }

    def is_refusal(self, fields: Mapping[str, str]) -> bool:
        """Whether it objects to the settings that it names, and does not only mention them."""
        return bool(self._in_param(fields) or _REFUSAL.search(self.message.lower()))

    @property
    def possible_causes(self) -> set[str]:
        """The settings that may be at fault, though the error does not name them."""
        if self.status in (400, 422) and self._says(_TOO_LONG):
            return {"max_tokens"}  # vLLM wants room in the context for the whole limit.
        if self.status in (400, 404, 415, 422, 501) and not self._is_explained:
            return {"response_format"}
        return {"response_format"} if self.status in (403, 500) and self._says(_SCHEMA) else set()

    @property
    def wants_new_limit_field(self) -> bool:
        return "unsupported_parameter" in self.code or "max_completion_tokens" in self.message

    @property
    def wants_responses_api(self) -> bool:
        return self.status in (400, 404, 405) and self._says(_RESPONSES_API)

    @property
    def output_limit_reached(self) -> bool:
        """A reasoning model used up its tokens before it began to answer."""
        return self.status == 400 and "model output limit was reached" in self.message

    @property
    def is_malformed_tool_call(self) -> bool:
        """Groq reports this mistake of the model's as an error of the request."""
        return self.status == 400 and "tool_use_failed" in self.code

    @property
    def wants_thought_signatures(self) -> bool:
        return self.status == 400 and "thought_signature" in self.message

    @property
    def may_be_any_setting(self) -> bool:
        return self.status in (400, 415, 422) and not self._is_explained

    @property
    def may_be_the_prompt(self) -> bool:
        """A 403 that blames neither the prompt, the account, the key nor the model."""
        return self.status == 403 and not self._is_explained

    def exception(self, spec: ModelSpec, shown: str) -> Exception:
        """`shown` is the message, made fit to show."""
        status = self.status
        cause = f"HTTP {self.status}: {shown}"
        at = f"{spec.name} at {spec.base_url}"
        if status == 402 or self._says(_NO_CREDIT):
            fix = "add credit or raise the spending limit, then resume"
            return user_error(f"the credit for {at} is spent ({cause})", fix)
        if self.retry_after > LONGEST_WAIT_S:
            fix = f"resume in {self.retry_after / 60:,.0f} minutes, as the server asks"
            return user_error(f"{at} takes no more calls for now ({cause})", fix)
        if status in (429, 503, 529) and "request too large" not in self.message.lower():
            return Transient(cause, "refused", self.retry_after)
        if status in (408, 409) or status >= 500:
            # A gateway that gave up waiting has not stopped the model behind it.
            return Transient(cause, "error", self.retry_after, billed=status in (504, 524))
        if self._says(_ONE_SAMPLE):
            return PromptRefused(cause)
        if self.wants_responses_api and spec.api != "responses":
            fix = "give it an entry in models/ with `api: responses` or `api: completions`"
            return user_error(f"{at} is not served by this API ({cause})", fix)
        if self._says(_NO_MODEL) or status in (404, 405, 410) or self.param == "model":
            fix = "check the model's name, and the base URL, which mostly ends in /v1"
            return user_error(f"the model {at} was not found ({cause})", fix)
        if status == 407:  # Its message is left out, as a proxy may repeat the login.
            fix = "put the right name and password in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY"
            return user_error(f"the proxy for {at} refused the login (HTTP 407)", fix)
        if status in (401, 403) or self._says(_BAD_KEY):
            fix = f"set {spec.api_key_env} to a key that may use this model"
            fix = fix if spec.api_key_env else "name the key's variable in the entry's api_key_env"
            return user_error(f"{at} refused the key ({cause})", fix)
        if status < 400:
            fix = "give the final address as the base URL; a key never follows a redirect"
            return user_error(f"{at} redirects elsewhere (HTTP {status})", fix)
        return CallFailed(cause)

    @property
    def _is_explained(self) -> bool:
        return any(map(self._says, (_ONE_SAMPLE, _NO_CREDIT, _BAD_KEY, _NO_MODEL)))

    def _in_param(self, fields: Mapping[str, str]) -> set[str]:
        return {name for name, f in fields.items() if re.match(rf"{re.escape(f)}\b", self.param)}

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(f"{self.code} {self.message[:1000]}".lower()))


def _wait_in_headers(headers: Mapping[str, str]) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0


def _wait_in_body(message: str, details: object) -> float:
    """Gemini's `retryDelay`, or words such as "try again in 1m30s" and "retry after 9 seconds"."""
    entries = details if isinstance(details, list) else []
    delays = [entry.get("retryDelay") for entry in entries if isinstance(entry, dict)]
    stated = next(filter(None, [*delays, *_WAIT.findall(message[:1000].lower())]), "")
    return sum(float(amount) * _SECONDS[unit] for amount, unit in _SPAN.findall(str(stated)[:100]))
