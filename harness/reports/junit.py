"""A run as JUnit XML: a suite for each grader of each eval, and a test for each record."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TextIO
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from harness.analysis.figures import Gate
from harness.core.messages import as_text
from harness.core.records import Grade, Record
from harness.graders.checks import fields_read
from harness.reports.run import Run
from harness.reports.text import outcome

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


_ELEMENT_OF_GATE = {"failed": "failure", "undecided": "failure", "incomplete": "error"}


def write_junit(run: Run, file: TextIO) -> None:
    file.write('<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n')
    if gate := run.figures.gate:
        _write_gate(run.manifest.name, gate, file)
    for name, part in run.evals.items():
        for grader in part.graders:
            _write_suite(name, part, grader, file)
    file.write("</testsuites>\n")


def _write_gate(name: str, gate: Gate, file: TextIO) -> None:
    kind = _ELEMENT_OF_GATE.get(gate.status)
    counts = f'tests="1" failures="{kind == "failure":d}" errors="{kind == "error":d}" time="0"'
    suite, reason = _attribute(f"{name}.gate"), _attribute(gate.reason)
    body = f'<{kind} type="{gate.status}" message={reason}/>' if kind else ""
    file.write(f"<testsuite name={suite} {counts}>\n")
    file.write(
        f'<testcase classname={suite} name="gate" time="0">{body}</testcase>\n</testsuite>\n'
    )


def _write_suite(member: str, run: Run, grader_name: str, file: TextIO) -> None:
    unrun = run.counts.unrun
    name = _attribute(f"{member}.{grader_name}" if run.graders.named else member)
    kinds = Counter(_kind(record.grade_by(grader_name)) for record in run)
    seconds = np.nansum(run.table.numbers("latency_s"))
    rest, why = ("skipped", "stopped early: ") if run.figures.stopped_early else ("error", "")
    if unrun:
        kinds[rest] += 1
    counts = f'tests="{kinds.total()}" failures="{kinds["failure"]}" errors="{kinds["error"]}"'
    file.write(
        f'<testsuite name={name} {counts} skipped="{kinds["skipped"]}" time="{seconds:.3f}">\n'
    )
    for record in run:
        case = run.record_name(record)
        time = f'time="{record.effort.latency_s or 0:.3f}"'
        opening = f"<testcase classname={name} name={_attribute(case)} {time}>"
        file.write(f"{opening}{_problem(run, grader_name, record)}</testcase>\n")
    if unrun:
        problem = f'<{rest} message="{why}{unrun} samples were not run"/>'
        file.write(f'<testcase classname={name} name="unrun" time="0">{problem}</testcase>\n')
    file.write("</testsuite>\n")


def _kind(grade: Grade) -> str | None:
    if grade.status != "graded":
        return "skipped" if grade.status == "skipped" else "error"
    return "failure" if grade.passed is False else None


def _problem(run: Run, grader_name: str, record: Record) -> str:
    grade = record.grade_by(grader_name)
    if not (kind := _kind(grade)):
        return ""
    if kind == "skipped":
        return f"<skipped message={_attribute(grade.reason)}/>"
    message = grade.reason if kind == "error" else f"{outcome(grade)}, score {grade.score:g}"
    body = "\n".join(_graded_fields(run, grader_name, record))
    attributes = f'type="{grade.status}" message={_attribute(message)}'
    return f"<{kind} {attributes}>{escape(_NOT_XML.sub('�', body))}</{kind}>"


def _graded_fields(run: Run, grader_name: str, record: Record) -> Iterator[str]:
    """CI shows this file widely, so it leaves out the columns that the grade does not rest on."""
    read = fields_read(run.graders[grader_name], record.sample)
    shown = {"input", *run.answers.input_fields, *run.answers.fields, *read}
    return (f"{name}: {as_text(value)}" for name, value in record.sample.items() if name in shown)


def _attribute(text: str) -> str:
    return quoteattr(_NOT_XML.sub("�", text))
