"""What a call is likely to cost, and the most that it can, before its usage is known."""

from functools import cached_property

import msgspec

from harness.core.calls import Reply, Request
from harness.core.messages import as_messages
from harness.core.spending import Spend
from harness.models.prices import cost_usd, estimate_tokens, highest_cost_usd
from harness.specs.model import ModelSpec

CEILING = 32_768
"""The output tokens that a call without `max_tokens` reserves, unless a reply has had more."""
_BYTES_PER_TOKEN = 4
"""In usual text. No token is shorter than one byte, which gives an upper bound."""
_CHAT_TEMPLATE = 128
_IMAGE = 4096
_USUAL_REPLY = 1000


class Estimator:
    """Estimates what calls to one model will cost.

    It learns from each reply how the provider counts.
    """

    def __init__(self, spec: ModelSpec, longest_reply: int = 0) -> None:
        self._spec = spec
        self._longest = longest_reply
        self.replies = self._output_tokens = 0
        self._hidden_input = 0
        """The most input tokens that a reply has counted beyond our estimate."""
        self._markup = 1.0
        """The highest ratio of a reported cost to the list price."""
        self._ignores_limits = False

    @cached_property
    def has_price(self) -> bool:
        return cost_usd(self._spec, 1, 1) is not None

    def learn(self, request: Request, reply: Reply) -> None:
        read = reply.input_tokens
        written = reply.output_tokens or 0
        self._hidden_input = max(self._hidden_input, (read or 0) - estimate_tokens(request.prompt))
        limit = self.limit(request)
        self._ignores_limits |= bool(limit and (written > limit or "max_tokens" in reply.dropped))
        if reply.cost_usd and (listed := highest_cost_usd(self._spec, read, written)):
            self._markup = max(self._markup, reply.cost_usd / listed)

    def limit(self, request: Request) -> int | None:
        """The call's limit on output tokens, unless the server is known to ignore it."""
        limit = None if self._ignores_limits else request.token_limit
        return limit and limit * _answers(request)

    def expected_usd(self, request: Request) -> float:
        """The call's cost if its reply is as long as its limit, or else as the longest so far."""
        read = estimate_tokens(request.prompt) + self._hidden_input
        return self._usd(read, self.limit(request) or self._longest or 1)

    def most_usd(self, request: Request) -> float:
        return self._usd(self._most_input(request), self._most_output(request))

    def most_usd_untried(self, request: Request) -> float:
        """Until it has replied, a server may yet add a long prompt, or ignore the limit."""
        written = max(CEILING, self._most_output(request))
        return self._usd(self._most_input(request) + CEILING, written)

    def lost(self, request: Request, with_margin: bool = True) -> Spend:
        """The likely cost of a call that was sent, but whose reply never came.

        Nothing if there is no price. The margin is slow to work out, and only a cap needs it.
        """
        usual = self._output_tokens // self.replies if self.replies else _USUAL_REPLY
        read = _rounded(estimate_tokens(request.prompt))
        likely = cost_usd(self._spec, read, min(_rounded(usual), self._most_output(request)))
        most = self.most_usd(request) if with_margin else 0
        return _estimated(Spend(), likely, most) if likely else Spend()

    def answered(self, request: Request, reply: Reply, price_share: float = 1) -> Spend:
        """A reply without usage is estimated by its length."""
        read = reply.input_tokens
        written = reply.output_tokens
        spend = Spend(read, written, reply.cost_usd, longest_reply=written or 0)
        if reply.cost_usd is None and (read is None or written is None):
            most = written or self._most_written(request, reply)
            most_usd = self._usd(read or self._most_input(request), most)
            written = written or min(most, _size(reply) // _BYTES_PER_TOKEN)
            likely = cost_usd(self._spec, read or estimate_tokens(request.prompt), written)
            if likely is not None:
                spend = _estimated(spend, price_share * likely, price_share * most_usd)
        self.replies += 1
        self._output_tokens += written or 0
        self._longest = max(self._longest, written or 0)
        return spend

    def _most_input(self, request: Request) -> int:
        settings = request.defaults | request.params  # Tools and schemas are input too.
        structured = [
            value for value in settings.values() if isinstance(value, dict | list | tuple)
        ]
        tokens = _BYTES_PER_TOKEN * estimate_tokens(request.prompt)
        tokens += len(msgspec.json.encode(structured))
        for message in as_messages(request.prompt):
            tokens += len(msgspec.json.encode(message.get("tool_calls") or ()))
            if isinstance(parts := message.get("content"), list):
                tokens += _IMAGE * sum("text" not in part for part in parts)
        return tokens + max(_CHAT_TEMPLATE, self._hidden_input)

    def _most_output(self, request: Request) -> int:
        return self.limit(request) or max(CEILING * _answers(request), self._longest)

    def _most_written(self, request: Request, reply: Reply) -> int:
        if reply.cut_off:
            return self._most_output(request)
        # Earlier replies may have shown reasoning that is billed but not returned.
        tokens = max(_size(reply), self._longest)
        limit = "max_tokens" not in reply.dropped and self.limit(request)
        return min(tokens, limit or tokens)

    def _usd(self, input_tokens: int, output_tokens: int) -> float:
        return self._markup * (highest_cost_usd(self._spec, input_tokens, output_tokens) or 0)


def _answers(request: Request) -> int:
    count = request.params.get("n")
    return count if isinstance(count, int) and count > 1 else 1


def _rounded(tokens: int) -> int:
    """Two significant digits, so that a list price, which is slow to look up, is seldom new."""
    return round(tokens, 2 - len(str(tokens)))


def _size(reply: Reply) -> int:
    calls = msgspec.json.encode(reply.tool_calls) if reply.tool_calls else b""
    return len(reply.text.encode()) + len(reply.reasoning.encode()) + len(calls)


def _estimated(spend: Spend, likely_usd: float, most_usd: float) -> Spend:
    spend.cost_usd = likely_usd
    spend.estimated_calls = 1
    spend.estimated_usd = likely_usd
    spend.margin_usd = max(0, most_usd - spend.estimated_usd)
    return spend
