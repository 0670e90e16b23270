"""Digests of content, by which samples, answers and labels are known."""

from hashlib import blake2b

import msgspec

canonical = msgspec.json.Encoder(order="sorted").encode
"""JSON in which the order of keys makes no difference."""


def digest(*values: object) -> str:
    return blake2b(canonical(values), digest_size=16).hexdigest()


def key_of(*values: object) -> int:
    """A digest that fits a signed 64-bit integer."""
    return int.from_bytes(blake2b(canonical(values), digest_size=8).digest(), signed=True)
