"""A judge's prompts begin alike, so each reuses the keys and values of the one before."""

from itertools import takewhile
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from harness.models.local.prompt import Tokens


class PrefixCache:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._tokens: Tokens = ()
        self._cache: Any = None
        rope = getattr(model.config.get_text_config(), "rope_parameters", None) or {}
        # With LongRoPE, a token's keys depend on the length of the whole prompt.
        self._enabled = rope.get("rope_type") != "longrope"

    def logits(self, tokens: Tokens, count: int) -> Any:
        """The logits after each of the last `count` tokens, as a batch of one."""
        known = self._tokens
        cache = self._cache
        self.clear()  # An interrupted pass leaves some layers longer than others.
        pairs = zip(known, tokens[:-count], strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        if shared:
            cache.crop(shared - len(known))
        output = self._model(
            input_ids=torch.tensor([tokens[shared:]], device=self._model.device),
            cache=cache if shared else None,
            use_cache=self._enabled,
            logits_to_keep=count,
        )
        cache = output.get("cache")
        if _can_rewind(cache):
            self._tokens = tokens
            self._cache = cache
        return output.logits

    def clear(self) -> None:
        self._tokens = ()
        self._cache = None


def _can_rewind(cache: Any) -> bool:
    """A recurrent layer, or a sliding window that is full, has lost its earlier states."""
    return type(cache) is DynamicCache and all(
        type(layer) is DynamicLayer
        or (
            type(layer) is DynamicSlidingWindowLayer
            and layer.get_seq_length() < layer.sliding_window
        )
        for layer in cache.layers
    )
