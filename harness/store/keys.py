"""Which of a sample's fields make it that sample, and the keys that `match` takes."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from harness.core.arrays import Ints
from harness.core.identity import canonical
from harness.core.matching import UNKNOWN, SampleKeys, combined
from harness.core.messages import is_chat
from harness.core.records import CHECKS, Output, Sample
from harness.datasets.values import cell_text
from harness.graders.checks import fields_read
from harness.graders.graders import Graders
from harness.secrets import scrub_value
from harness.specs.answers import has_turns
from harness.specs.eval import EvalSpec
from harness.specs.template import compile_template

Fields = Mapping[str, Any]
Outputs = Mapping[str, Output]


class KeyFields(NamedTuple):
    """Fields of the data's own rows. A derived field stands for those that it is made from."""

    question: frozenset[str]
    """They make the model's input."""
    system: frozenset[str]
    """They reach the model through its system message."""
    reference: frozenset[str]
    """A built-in grader reads them."""

    @classmethod
    def of(cls, spec: EvalSpec, graders: Graders) -> Self:
        answers = spec.answers
        made_from = dict[str, set[str]]()

        def sources(names: Iterable[str]) -> set[str]:
            return {source for name in names for source in made_from.get(name, {name})}

        for field, source in spec.derive.items():
            made_from[field] = sources(compile_template(source, "jinja").names)
        system = set(template.names if (template := spec.system_template) else ())
        if (prompt := spec.prompt_template) and answers.built:
            system |= prompt.names
        elif prompt:
            made_from["input"] = sources(prompt.names)
        not_of_the_row = {"completion", "messages", *answers.inputs, *answers.built, *spec.derive}
        # A pairwise judge's other answer is a reference, unless either could be the model's.
        not_of_the_row.update(() if answers.inputs else answers.compared)
        question = ["question", "options"] if answers.built else answers.input_fields or ["input"]
        read = (
            name for each in graders.values() if not each.reads_everything for name in each.reads
        )
        # A column that `derive` has replaced is gone, and the rest is not the whole question.
        if not sources(question).isdisjoint(spec.derive):
            question, system = [], {*system, *question}
        return cls(
            *(frozenset(sources(each) - not_of_the_row) for each in (question, system, read))
        )

    @property
    def names(self) -> frozenset[str]:
        return self.question | self.system | self.reference

    def without(self, names: Collection[str]) -> "KeyFields":
        return KeyFields(*(each.difference(names) for each in self))


@dataclass(frozen=True)
class FieldKeys:
    """A digest of each key field of each sample. Which of them count depends on the other run."""

    fields: KeyFields
    id: Ints
    row: Ints
    of_field: Callable[[str], Ints]

    @classmethod
    def of(cls, samples: Iterable[Sample], fields: KeyFields, graders: Graders) -> Self:
        """The keys of samples that have not been run. Each must come once."""
        names = sorted(fields.names)
        returned = set[str]()

        def keys(sample: Sample) -> list[int]:
            returned.update(returned_fields(sample.fields, sample.outputs))
            fields = scrub_value(sample.fields)  # As their records will have them.
            own = (pairing_key(fields, sample.outputs, name, graders) for name in names)
            return [id_key(sample.id, sample.fields), sample.row, *own]

        found = np.fromiter(map(keys, samples), (np.int64, 2 + len(names)))
        ids, rows, *columns = found[found[:, 1].argsort()].T
        by_name = dict(zip(names, columns, strict=True))
        return cls(fields.without(returned), ids, rows, by_name.__getitem__)

    def of_fields(self, names: Collection[str]) -> Ints:
        columns = [self.of_field(name) for name in sorted(names)]
        return combined(columns) if columns else np.full(len(self.row), UNKNOWN)


def sample_keys(*runs: FieldKeys) -> list[SampleKeys]:
    """Each run's samples, by the fields that reach the model or a grader in all of the runs."""
    question = frozenset.intersection(*(run.fields.question for run in runs))
    system = frozenset.intersection(*(run.fields.question | run.fields.system for run in runs))
    system -= question if question else frozenset.union(*(run.fields.question for run in runs))
    reference = frozenset.intersection(*(run.fields.reference for run in runs))

    def keys(run: FieldKeys) -> SampleKeys:
        # The runs may hold the same questions under different names.
        asked = run.of_fields(question or run.fields.question)
        if system:
            asked = combined([asked, run.of_fields(system)])
        return SampleKeys(run.id, run.row, asked, run.of_fields(reference))

    return list(map(keys, runs))


def id_key(sample_id: str, fields: Fields) -> int:
    """A row number stands in for a missing id, but an edit of the data shifts it."""
    return text_key(sample_id) if "id" in fields else UNKNOWN


def pairing_key(fields: Fields, outputs: Outputs, name: str, graders: Graders) -> int:
    """A field's key. That of `checks` covers `ideal` too, on the samples whose checks read it."""
    key = field_key(fields, outputs, name)
    if name != CHECKS or CHECKS not in graders or "ideal" not in fields:
        return key
    if "ideal" not in fields_read(graders[CHECKS], fields):
        return key
    return text_key(f"{key} {field_key(fields, outputs, 'ideal')}")


def field_key(fields: Fields, outputs: Outputs, name: str) -> int:
    """It is the same before and after the model has answered."""
    value = fields.get(name)
    if name == "input" and not isinstance(value, str):
        value = _asked(fields, outputs)
    if isinstance(value, str):
        return text_key(value)
    if value is None:
        return UNKNOWN
    # A table's cell holds as text what another file holds as a number.
    return text_key(
        cell_text(value) if isinstance(value, int | float) else canonical(value).decode()
    )


def text_key(text: str) -> int:
    """A digest that is quick enough to take of every record, and fits a signed integer."""
    return xxh3_64_intdigest(text.encode()) >> 1


def returned_fields(fields: Fields, outputs: Outputs) -> Sequence[str]:
    """The fields that came with the answer, and so say nothing about which sample this is."""
    returned = [name for output in outputs.values() for name in output.fields]
    # The input of a script is known by its turns, and that of a log without an id by its opening.
    if "input" in returned and (has_turns(fields) or "id" not in fields):
        returned.remove("input")
    return returned


def is_logged(fields: Fields, outputs: Outputs) -> bool:
    """Whether the sample is a conversation whose earlier turns are an agent's work too."""
    return any("input" in output.fields for output in outputs.values()) and not has_turns(fields)


def _asked(fields: Fields, outputs: Outputs) -> object:
    asked = fields.get("input")
    if has_turns(fields):
        return fields["turns"]
    if is_logged(fields, outputs) and is_chat(turns := fields.get("messages")):
        return next((turn.get("content") for turn in turns if turn["role"] == "user"), None)
    if is_chat(asked) and len(asked) == 1 and asked[0]["role"] == "user":
        return asked[0].get("content")
    return asked
