"""One eval with its models and samples, all checked before anything is spent."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from typing import Any

from msgspec.structs import replace

from harness.core.calls import Role
from harness.core.identity import canonical, digest
from harness.core.records import Sample
from harness.datasets.few_shot import read_shots
from harness.errors import HarnessError, Problems, user_error
from harness.graders.build import build_grader
from harness.graders.checks import UnplannedCheck, has_checks
from harness.graders.graders import Graders
from harness.runs.bad_rows import reason_of
from harness.runs.code import code_digests
from harness.runs.data_source import DataSource
from harness.runs.own_metrics import find_metric
from harness.runs.prepare import Preparer
from harness.runs.respond import Responder
from harness.runs.selection import in_shard
from harness.runs.spool import Spool
from harness.runs.stored_source import StoredSource
from harness.specs.model import ModelSpec
from harness.specs.run import RunSpec
from harness.store.keys import FieldKeys, KeyFields
from harness.store.manifest import Size
from harness.store.pairing import Candidate


class EvalPlan:
    """Keeps a copy of the samples that it checked, so the data may change while they run."""

    def __init__(
        self,
        spec: RunSpec,
        functions: Mapping[str, Callable[..., Any]] = {},
        finds_checks: bool = False,
    ) -> None:
        """Reads all the data once, and raises every problem in it.

        With `finds_checks`, checks that need more than `spec` has raise `UnplannedCheck`.
        """
        self._functions = functions
        self._finds_checks = finds_checks
        self.graders = Graders(
            spec.eval.named_graders, lambda each: build_grader(each, functions), spec.eval.scale
        )
        self.preparer = Preparer(spec, self.graders, finds_checks)
        source: DataSource | StoredSource
        if spec.regrades:
            source = StoredSource(spec, self.graders, self.preparer)
        else:
            source = DataSource(spec, self.preparer)
        self.spec = _with_stored_repeats(spec, source.stored_repeats)
        shots = read_shots(spec.eval, self.graders.main.reads, self._shot)
        self.responder = Responder(self.spec, shots, self.preparer, self.graders)
        self._live_repeats = 1 if spec.regrades or source.stored_repeats else spec.repeats
        self._spool = Spool()
        self._unanswered = 0
        self._has_checks = False
        self._answer_count = len(spec.eval.answers.inputs)
        self.first_answered: Sample | None = None
        """The first sample that brings an answer."""
        self.fingerprint, self.size = self._check(source, sha256(canonical(shots)))
        self.origin = source.origin if isinstance(source, StoredSource) else ""
        self.source_created = source.created if isinstance(source, StoredSource) else ""
        self.notes = list(source.notes())
        if spec.selection.but(shard=None).narrows or spec.regrades:
            self.size = replace(self.size, available=source.available())
        self._refuse_if_empty()
        self._check_names()
        self.metric_functions = {
            name: find_metric(name, functions) for name in spec.eval.metric_functions
        }

    @cached_property
    def keys(self) -> FieldKeys:
        return self._keys_of(self.distinct_samples())

    @cached_property
    def data_keys(self) -> FieldKeys | None:
        """The keys of all the data, of which the run may take a part.

        None if the rest cannot be read.
        """
        if not self.spec.selection.narrows or self.size.samples == self.size.available:
            return self.keys
        if not self.spec.regrades:
            with suppress(HarnessError):
                rows = DataSource(self.spec, self.preparer).rows(Problems())
                if self.spec.stored_repeats:
                    return self._keys_of({sample.row: sample for sample in rows}.values())
                return self._keys_of(rows)
        return None

    def as_candidate(self) -> Candidate:
        """The eval as a baseline is paired with it, before it has any record."""
        is_stored = bool(self.first_answered) and not (self.spec.regrades and self.spec.models)
        return Candidate(
            "this run",
            self.spec,
            self.graders,
            self.keys,
            self.data_keys,
            is_stored or self.spec.allow_bad_rows,
        )

    def _keys_of(self, samples: Iterable[Sample]) -> FieldKeys:
        of_the_app = self.preparer.app_fields | self.preparer.names.missing
        fields = KeyFields.of(self.spec.eval, self.graders).without(of_the_app)
        return FieldKeys.of(samples, fields, self.graders)

    def distinct_samples(self) -> Iterator[Sample]:
        """Each sample once, however many stored repeats it has."""
        seen = bytearray(self.size.rows or 0)
        for sample in self._spool:
            if not seen[sample.row]:
                seen[sample.row] = True
                yield sample

    def samples(self) -> Iterator[Sample]:
        """A sample for each record that the finished run will have."""
        for sample in self._spool:
            yield sample
            for repeat in range(1, self._live_repeats):
                yield replace(sample, repeat=repeat)

    def samples_at(self, indices: Iterable[int]) -> Iterator[Sample]:
        """The samples at these places among `samples`."""
        offsets = self._spool.offsets()
        for index in indices:
            entry, repeat = divmod(index, self._live_repeats)
            sample = self._spool.at(offsets[entry])
            yield replace(sample, repeat=repeat) if repeat else sample

    def models(self) -> Iterator[tuple[Role, ModelSpec]]:
        return self.spec.called(generating=self._unanswered > 0 and not self.spec.regrades)

    @property
    def has_app(self) -> bool:
        """Whether a `py:` function answers, which may return fields beside its answer."""
        return any(role == "model" and model.provider == "py" for role, model in self.models())

    @cached_property
    def code(self) -> dict[str, str]:
        models = [model for _, model in self.models()]
        return code_digests(models, self.spec.eval.named_graders.values(), self._functions)

    def with_code(self, model: ModelSpec) -> ModelSpec:
        """The model as the cache knows it: a user's function, by its code too."""
        code = code_digests([model], (), self._functions)
        return model.but(code=digest(code)) if code else model

    def _check(self, source: DataSource | StoredSource, hashed: Any) -> tuple[str, Size]:
        """Returns the samples' fingerprint, which is the same in every shard, and their number."""
        problems = Problems()
        seen = bytearray()
        records = samples = available = 0
        unplanned = None
        forgiven = Problems()
        has_good_row = False
        with problems.collect():
            for given in source.samples(problems):
                try:
                    sample = given if given.unreadable else self.preparer.prepare(given)
                except HarnessError as error:
                    if isinstance(error, UnplannedCheck) and self._finds_checks:
                        error.place = given.file, given.line
                        unplanned = error
                        break
                    collector = forgiven if self.spec.allow_bad_rows else problems
                    collector.add(error, given.file, given.line)
                    sample = replace(given, unreadable=reason_of(error))
                has_good_row = has_good_row or not sample.unreadable
                self._has_checks = self._has_checks or has_checks(sample.fields)
                hashed.update(canonical((sample.id, sample.row, sample.fields)))
                seen += bytes(max(sample.row + 1 - len(seen), 0))
                is_new = not seen[sample.row]
                seen[sample.row] = True
                available += is_new
                unanswered = [] if sample.unreadable else self.preparer.unanswered(sample.fields)
                brings_answer = not sample.unreadable and len(unanswered) < self._answer_count
                if brings_answer and not self.first_answered:
                    self.first_answered = sample
                if in_shard(sample, self.spec.selection):
                    self._spool.add(sample)
                    records += self._live_repeats
                    samples += is_new
                    self._unanswered += bool(unanswered)
        if unplanned:
            raise unplanned
        problems.raise_any()
        if not has_good_row:  # Then it is the eval that is wrong.
            forgiven.raise_any()
        return hashed.hexdigest(), Size(records, samples, available, len(seen))

    def _check_names(self) -> None:
        """An app's answer may yet bring a name, and a part of the data may lack an optional one."""

        is_whole = not self.spec.selection.but(shard=None).narrows
        if not self.has_app and (problems := self.preparer.names.unknown(with_optional=is_whole)):
            raise HarnessError(*problems)

    def _refuse_if_empty(self) -> None:
        spec = self.spec
        if spec.eval.checks and len(self.graders) == 1 and not self._has_checks:
            fix = "give one `grader`, or several by name under `graders`, or give samples `checks`"
            raise user_error(f"{spec.eval.name!r} has no grader: `grader` is missing", fix)
        if not (self.size.records or spec.selection.shard):
            raise user_error(f"no sample is in the {spec.selection.split} split", "add samples")
        if spec.regrades and self._unanswered > 0 and self._unanswered == self.size.records:
            answer = next(iter(spec.eval.answers.inputs))
            fix = "use a judge whose `input_outputs` names the field of the run's answers"
            raise user_error(f"no sample has a `{answer}` to grade", fix, spec.regrades)

    def _shot(self, example: Sample) -> Sample:
        """The eval's `prompt`, or a grader, may be what writes an example's input."""
        if self.spec.eval.prompt and not self.spec.eval.answers.built:
            example.fields["input"] = self.preparer.message(example.fields)
        for grader in self.graders.values():
            example = grader.check(example)
        return example

    @cached_property
    def grader_files(self) -> list[str]:
        """The files in `code` that the model under test does not depend on."""
        tested = [model for role, model in self.models() if role == "model"]
        return sorted(self.code.keys() - code_digests(tested, [], self._functions).keys())


def _with_stored_repeats(spec: RunSpec, count: int) -> RunSpec:
    if not count or spec.stored_repeats:
        return spec
    if spec.repeats > 1:
        raise user_error("the data has its own repeats", "leave out --repeats")
    return spec.but(repeats=count, stored_repeats=True)
