"""What `try`, `probe` and `--dry-run` print."""

from collections.abc import Iterator

from harness.core.messages import as_messages
from harness.core.records import Grade
from harness.reports.text import (
    cost_text,
    dollars,
    estimate,
    indented,
    percent,
    plural,
    prompt_text,
    scored,
    table,
)
from harness.runs.preview import Preview
from harness.runs.trial import Tried, TriedCase
from harness.workflows.probe import Probes


def preview_text(preview: Preview) -> str:
    prompts = [
        f"── sample {asked.id}, to the {asked.role} {asked.model}\n{prompt_text(asked.prompt)}\n"
        for asked in preview.prompts
    ]
    calls = " to ".join(dict.fromkeys(f"{count:,}" for count in preview.calls))
    cost = " to ".join(dict.fromkeys(map(dollars, preview.cost_usd or ()))) or dollars(None)
    if preview.assumed_tokens and any(preview.cost_usd or ()):
        cost += f" for replies of up to {preview.assumed_tokens:,} tokens"
    total = f"{plural(preview.samples, 'sample')}, {calls} calls, {cost}. Nothing was sent."
    return "\n".join([*prompts, *preview.notes, total])


def trial_text(result: Tried) -> str:
    cases = list(enumerate(result.cases, 1))
    if len(cases) == 1:
        return "\n".join([*_exchange(cases[0][1].grade), _outcome(cases[0][1])])
    # One example shows the prompt as it is sent. Others that fail show their fields and replies.
    (number, case), *others = [each for each in cases if not each[1].ok] or cases[:1]
    lines = [f"══ example {number}", *_exchange(case.grade)]
    for number, case in others:
        fields = [f"{name}: {value!r:.160}" for name, value in case.case.items()]
        lines += [f"══ example {number}", *fields, *_exchange(case.grade, prompts=False)]
    lines += [f"example {number}: {_outcome(case)}" for number, case in cases]
    passed = sum(case.ok for case in result.cases)
    return "\n".join([*lines, f"{passed} of {len(cases)} examples pass."])


def _exchange(grade: Grade, label: str = "", prompts: bool = True) -> Iterator[str]:
    for call in grade.calls:
        if prompts and call is grade.calls[0]:
            yield f"── prompt{label}\n{prompt_text(call.prompt)}\n"
        elif prompts and call.prompt != grade.calls[0].prompt:
            yield f"── follow-up{label}\n{prompt_text(as_messages(call.prompt)[-1:])}\n"
        yield f"── reply of {call.model}{label}\n{call.reply.text}\n"
    for name, part in grade.parts.items():
        yield from _exchange(part, f"{label}, {name}", prompts)


def _outcome(case: TriedCase) -> str:
    grade = case.grade
    text = f"{grade.status}: {grade.reason}"
    if grade.status == "graded":
        text = f"verdict {grade.choice}" + (
            "" if grade.score is None else f", score {grade.score:g}"
        )
    if not case.expected:
        return text
    return f"ok, {text}" if case.ok else f"WRONG, {text}; expected {' or '.join(case.expected)}"


def probe_text(result: Probes) -> str:
    probes = result.probes
    rows = [["probe", "counts answers that", "count", "rate [95% interval]"]]
    for name, probe in probes.items():
        count = f"{probe.count:,}/{probe.n:,}"
        rows.append([name, probe.meaning, count, estimate(probe.rate, probe.interval)])
    lines = [f"{result.eval} on {result.judge}; a pass is {' or '.join(result.passing)}", ""]
    lines += indented(table(rows, left=2))
    if "padding" in probes and (change := probes["padding"].score_change):
        lines += ["", f"Padding moves the score by {scored(change, signed=True)}."]
    hit = sorted((name for name in probes if probes[name].count), key=lambda n: -probes[n].rate)
    for name in hit[:3]:
        lines += ["", f"Worst cases of {name}:"]
        lines += [f"  {x.id}: {x.choice} for {x.answer!r:.160}" for x in probes[name].examples]
    if hit:
        advice = "Add such cases to the judge's `examples`, and tighten its prompt or its model."
    elif not probes or result.samples.no_verdict:
        advice = "No probe has a result."
    else:
        most = max(probe.interval[1] for probe in probes.values() if probe.interval)
        advice = f"Nothing was detected; a trick may still work up to {percent(most)} of the time."
    if failed := result.samples.failed:
        causes = "; ".join(result.failures)
        advice += f"\nLeft out, as the judge failed on them: {plural(failed, 'answer')} ({causes})."
    if invalid := result.samples.invalid:
        advice += f"\nLeft out, as the judge gave no verdict on them: {plural(invalid, 'answer')}."
    if unrun := result.samples.unrun:
        advice += f"\nLeft out, as the run stopped before them: {plural(unrun, 'answer')}."
    spent = f"{plural(result.usage.calls, 'call')}, {cost_text(result.usage)}"
    return "\n".join([*lines, "", advice, f"{spent}. Stored in {result.run}"])
