"""Where two specs differ in ways that can change a result."""

from collections.abc import Iterator

from harness.specs.base import Spec

_NO_EFFECT = {
    # The run's fingerprint stands for the data, wherever that came from.
    "RunSpec": {"completions", "overrides", "same_rules"},
    "EvalSpec": {"dataset", "few_shot", "description", "gate"},
    "JudgeSpec": {"description", "question", "examples", "needs_direction"},
    "ModelSpec": {
        "price",
        "rpm",
        "tpm",
        "concurrency",
        "timeout_s",
        "retries",
        "api_key_env",
        "code",
    },
    "MathSpec": {"timeout_s"},
}


def changes(old: object, new: object, path: str = "", names: bool = True) -> Iterator[str]:
    """Describes each difference between two specs.

    Without `names`, what a judge or a model is called makes no difference either.
    """
    if isinstance(old, Spec) and isinstance(new, Spec) and type(old) is type(new):
        ignored = _NO_EFFECT.get(type(old).__name__, set())
        if not names and type(old).__name__ in ("JudgeSpec", "ModelSpec"):
            ignored = ignored | {"name"}
        old, new = ({k: v for k, v in spec if k not in ignored} for spec in (old, new))
    if isinstance(old, list | tuple) and isinstance(new, list | tuple) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from changes(old.get(key), new.get(key), f"{path}.{key}".lstrip("."), names)
    elif old != new:
        shown = f"was {old!r}, now {new!r}"
        yield f"{path} {shown if len(shown) < 160 else 'is not the same'}"
