"""`run.json`: what a run folder holds, and how far the run has come."""

from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from harness.errors import user_error
from harness.secrets import scrub_json
from harness.stats.scores import Weights
from harness.store.log import UNREADABLE, replacing
from harness.store.migrate import FORMAT, upgrade_manifest

MANIFEST = "run.json"
RECORDS = "samples.jsonl"
JOURNAL = "replies.jsonl"
LABELS = "labels.jsonl"
INLINE_ROWS = "inline-rows.jsonl"
"""Rows given from Python are kept beside the records, so that the run can be resumed."""
LEDGER = "ledger.jsonl"
DECISION = "decision.json"
LOCK = ".lock"
TABLE = ".table"
DATA_KEYS = "data-keys.npz"

State = Literal["running", "interrupted", "incomplete", "stopped", "finished"]
"""A run is `stopped` if `--stop-early` ended it, once its outcome was settled."""
Kind = Literal["eval", "probe", "set", "judges", "table", "battles", "pairs"]
"""A `set` pools its members' scores. The members of `judges` grade the same labelled samples.
Those of a `table`, its cells, are one eval with each model and each variant.
The only member of `battles`, of kind `pairs`, holds the pairwise verdicts of `harness rank`."""


class Size(msgspec.Struct, frozen=True):
    records: int = 0
    """The finished run has one record for each repeat of each sample."""
    samples: int = 0
    available: int | None = None
    """The samples of the data, of which a limit, a split or a shard takes a part."""
    rows: int | None = None
    """One more than the highest row that the run takes."""


class Stop(msgspec.Struct, frozen=True, omit_defaults=True):
    """What was settled when a run stopped early."""

    beaten: bool = False
    """Another cell of its table is better."""
    thresholds: dict[str, bool] = {}
    """Whether each limit of `--fail-under` and `--fail-over` is met."""
    margins: dict[str, bool] = {}
    """The same for `--margin`."""


class OwnMetrics(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the eval's `py:` metrics gave. They are kept, since opening a run runs no code."""

    checksum: str
    """The run's, when they were computed."""
    values: dict[str, int | float | None] = {}
    errors: list[str] = []


class Manifest(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    format: int
    name: str
    created: str
    state: State
    kind: Kind = "eval"
    registries: list[str] = []
    named_registry: str = ""
    """The first `--registry` as it was typed. It keeps the labels on this run."""
    spec: dict[str, Any] = {}
    scrubbed: bool = False
    """A secret was removed from `spec`, which therefore cannot be carried out."""
    size: Size = msgspec.field(default_factory=Size)
    fingerprint: str = ""
    """A digest of the samples."""
    origin: str = ""
    """For a regrade: a digest of the data behind it, which is the same in every shard."""
    source_created: str = ""
    """For a regrade: when the run that it grades was created, which tells it from a namesake."""
    code: dict[str, str] = {}
    """A digest of each file of the user's that a `py:` model or a grader depends on."""
    grader_files: list[str] = []
    """Those of the files that a grader depends on, and the model under test does not."""
    weights_served: dict[str, str] = {}
    """For each model whose server says so: which weights stood behind its name."""
    key_proofs: list[str] = []
    """Show whoever holds an API key that this run has sent that key to its address before."""
    members: dict[str, str] = {}
    """Each member's name, and its folder inside this one."""
    weights: Weights = "equal"
    gate: dict[str, Any] | None = None
    """A set's own. An eval's is in its `spec`."""
    tags: dict[str, str] = {}
    commit: str = ""
    """The git commit of the working folder when the run began."""
    options: dict[str, Any] = {}
    """What `resume` goes on with: `batch`, `cache`, `concurrency`, `max_cost` and the gate."""
    stop: Stop | None = None
    metrics: OwnMetrics | None = None
    summary: dict[str, Any] | None = None
    checksum: str = ""
    """The checksum of what `summary` was computed from.

    If that has changed, it is computed again.
    """

    def write(self, folder: Path) -> None:
        spec = msgspec.json.encode(self.spec)
        stored = replace(self, scrubbed=self.scrubbed or scrub_json(spec) is not spec)
        with replacing(folder / MANIFEST) as draft:
            content = scrub_json(msgspec.json.encode(stored))
            draft.write_bytes(msgspec.json.format(content) + b"\n")


class _Version(msgspec.Struct):
    format: int


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        content = path.read_bytes()
        version = msgspec.json.decode(content, type=_Version).format
        if version > FORMAT:
            raise user_error("a newer release wrote this run", "upgrade judge-harness", path)
        stored = msgspec.json.decode(content)
        return msgspec.convert(upgrade_manifest(stored), Manifest)
    except OSError:
        fix = f"name a folder that holds a {MANIFEST}"
        raise user_error("this is not a run", fix, folder) from None
    except (*UNREADABLE, LookupError, TypeError, AttributeError, ZeroDivisionError) as error:
        raise user_error(f"the file is damaged: {error}", "restore it from a copy", path) from None
