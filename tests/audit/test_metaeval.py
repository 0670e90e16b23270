import json

import pytest
from pytest import approx

import harness
from harness import HarnessError, Run
from harness.reports.metaeval import metaeval_text
from tests.audit.labelled import TABLE, echo, measured, rows_of, write_judges
from tests.conftest import command, write
from tests.scenes import JUDGE, summary_of

pytestmark = pytest.mark.slow

RULES = [{"contains": f"<<{word}>>", "reply": word} for word in ("Yes", "No")]
GOOD, FAIR = {0, *range(20, 29)}, {1, 2, *range(20, 29)}
"""The rows that two judges get wrong."""


def metaeval(*arguments, rows=None, status=0):
    write_judges()
    file = write("rows.jsonl", rows or rows_of(TABLE))
    spec, *rest = arguments
    return command("harness", "metaeval", spec, file, *rest, status=status)


def test_one_judge_gives_the_runs_summary_with_more_keys(serve, monkeypatch):
    server = serve(*RULES)
    monkeypatch.setenv("HARNESS_JUDGE", "another")
    result = json.loads(metaeval("pass-fail", "small", "--json").stdout)
    summary, agreement = Run(result["run"]).summary, result["agreement"]
    assert all(result[key] == summary[key] for key in summary.keys() - {"agreement", "notes"})
    assert summary["agreement"].items() <= agreement.items()
    assert (result["model"], result["judge"], result["metrics"]["metascore"]) == (
        "small",
        "small",
        0.86,
    )
    assert agreement["kappa"] == approx(0.5783, abs=1e-4)
    assert agreement["classes"]["No"]["interval"] == approx([0.481, 0.855], abs=1e-3)
    assert agreement["balanced_accuracy"] == approx(0.8)
    assert result["disagreements"]["ids"] == [str(number) for number in range(72, 86)]
    assert "Too few labels to tell how the judge does on No (20)" in result["notes"][0]
    assert "another" not in json.dumps(server.requests)


def test_an_edit_is_compared_sample_by_sample_and_priced_as_if_uncached(serve):
    serve(*RULES)
    write("registry/models/m.yaml", "priced: {model: small, price: {input: 1000, output: 1000}}")
    rows = [row | {"second": row["choice"]} for row in rows_of(TABLE)]
    write_judges()
    results = [
        harness.metaeval("pass-fail,reworded", rows, "priced", cache="judge") for _ in range(2)
    ]
    billed, cached = (result.as_json() for result in results)
    old, new = cached["judges"]
    assert (old["difference"], new["difference"]["value"]) == (None, 0.14)
    assert new["difference"]["improved"] == 14
    assert cached["usage"]["cost_usd"] == 0
    assert old["cost_per_1000_usd"] == billed["judges"][0]["cost_per_1000_usd"] > 0
    assert "reworded by priced agrees with people more often" in metaeval_text(results[1])
    assert Run(cached["run"]).score is None


def test_failures_are_in_no_figure_and_set_the_exit_status(serve):
    serve({"contains": "<<No>>", "status": 400}, *RULES)
    result = json.loads(metaeval("pass-fail", "small", "--json", status=3).stdout)
    assert (result["samples"]["failed"], result["agreement"]["n"]) == (22, 78)


@pytest.mark.parametrize("spec", ["pass-fail", "stars", "pass-fail,unscored"])
@pytest.mark.parametrize("reply", ["crash", "unsure"])
def test_a_judge_that_never_gives_a_verdict(spec, reply):
    label = "3" if spec == "stars" else "Yes"
    write_judges()
    rows = [{"annotators": [label] * 2, "completion": reply}]
    found = harness.metaeval(spec, rows, echo, by="completion")
    assert json.dumps(result := found.as_json(), allow_nan=False)
    assert {"crash": "n/a", "unsure": "0.000"}[reply] in metaeval_text(found)
    assert result.get("judges", [result])[0]["agreement"]["accuracy"] in (None, 0)


@pytest.mark.parametrize(
    ("row", "flags", "cause"),
    [
        ({"input": "q", "choice": "No"}, [], "rows.jsonl:2: the sample has no `completion`"),
        ({"completion": "No", "annotators": [None]}, [], ":2: the sample has no human label"),
        ({"completion": "No", "annotators": ["No", "Nah"]}, [], ":2: the label 'Nah'"),
        ({"completion": "No", "annotators": "Yes No"}, [], ":2: `annotators` is neither"),
        ({"completion": "No", "choice": "No", "topic": "a"}, ["--by", "topc"], "mean 'topic'"),
        ({"completion": "No", "choice": "No"}, ["--cluster", "doc"], "no `doc` to cluster by"),
        ({"completion": "No", "choice": "No"}, ["--epsilon", "nan"], "epsilon"),
    ],
)
def test_faults_are_found_before_any_call(serve, row, flags, cause):
    server = serve(*RULES)
    rows = [{"completion": "Yes", "choice": "Yes"}, row]
    assert cause in metaeval("pass-fail", "small", *flags, rows=rows, status=2).stderr
    assert server.requests == []


def test_too_many_slices_are_refused():
    rows = [{"completion": "Yes", "choice": "Yes", "n": n} for n in range(201)]
    with pytest.raises(HarnessError, match="over 200 different values"):
        measured(rows, by="n")


def test_annotators_give_the_label_the_ceiling_and_alpha():
    votes = ["YYY", "YYN", "NNN", "NYN", "YY "]
    words = {"Y": "Yes", "N": "no", " ": None}
    rows = [
        {"annotators": dict(zip("abc", map(words.get, each), strict=True)), "completion": reply}
        for each, reply in zip(votes, ["Yes", "Yes", "No", "Yes", "No"], strict=True)
    ]
    write_judges()
    found = harness.metaeval("pass-fail", rows, echo)
    result = found.as_json()
    people = result["annotators"]
    assert result["disagreements"]["ids"] == ["3", "4"]
    assert [each["id"] for each in result["disagreements"]["examples"]] == ["4", "3"]
    assert people["alpha"] == approx(0.4583, abs=1e-4)
    assert (people["ceiling"]["humans"], people["ceiling"]["judge"]) == approx((11 / 15, 0.6))
    assert people["replacement"] is None
    assert "a and c on 4" in metaeval_text(found)


def test_an_even_vote_is_kept_and_counted_and_a_choice_overrules_the_votes():
    table = 'completion,choice,annotators\nNo,,"[""No"", ""Yes""]"\nNo,No,"[""Yes"", ""Yes""]"\n'
    result = measured(write("rows.csv", table))
    assert (result["agreement"]["n"], result["agreement"]["accuracy"]) == (2, 1)
    assert "split evenly, and take the first one's side: 1." in result["notes"][0]


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_scale_gets_weighted_kappa_and_correlations(repeats):
    pairs = zip([1, 2, 3.0, "4", 5, 3], "133542", strict=True)
    result = measured(rows_of(dict.fromkeys(pairs, 1)), "stars", repeats=repeats)
    found = result["correlation"]
    assert result["agreement"]["weighted_kappa"] == approx(0.8)
    assert (found["n"], found["offset"]["value"]) == (6, 0)
    assert found["spearman"]["value"] == approx(0.8088, abs=1e-4)
    assert found["kendall"]["value"] == approx(0.6429, abs=1e-4)


def test_on_a_scale_the_median_is_the_label_and_the_mean_the_score():
    rows = [{"annotators": [1, 2, 5], "completion": "2"}, {"choice": 3.67, "completion": "4"}]
    result = measured(rows, "stars")
    assert result["agreement"]["accuracy"] == 1
    assert result["correlation"]["offset"]["value"] == approx((2 - 8 / 3 + 4 - 3.67) / 2)
    with pytest.raises(HarnessError, match="not a choice"):
        measured([{"choice": 5.5, "completion": "4"}], "stars")


def test_a_sample_is_in_each_slice_that_it_lists():
    tags = [["a", "b"], "a", None, []]
    rows = [{"choice": "Yes", "completion": "Yes", "tags": each} for each in tags]
    slices = measured(rows, by="tags")["slices"]
    assert {k: each["agreement"]["n"] for k, each in slices.items()} == {
        "a": 2,
        "b": 1,
        "(none)": 2,
    }


def test_splits_share_no_cluster_and_clusters_widen_the_interval():
    rows = [row | {"doc": number // 10} for number, row in enumerate(rows_of(TABLE))]
    halves = [Run(measured(rows, split=half, cluster="doc")["run"]) for half in ("dev", "test")]
    dev, test = ({record.sample["doc"] for record in half} for half in halves)
    assert sorted([*dev, *test]) == list(range(10))
    plain, grouped = (measured(rows, cluster=each)["agreement"] for each in (None, "doc"))
    assert grouped["accuracy_interval"][0] < plain["accuracy_interval"][0] - 0.1


def test_without_a_model_an_evals_own_panel_is_measured(serve):
    serve({"reply": "Y"})
    spec = {"grader": {"type": "judge", "spec": JUDGE, "panel": ["a", "b", "c"]}}
    write("registry/evals/e.yaml", json.dumps({"e": spec}))
    data = write("d.jsonl", [{"input": "q", "ideal": "a", "completion": "a", "choice": "Y"}])
    result = summary_of("metaeval", "e", data, program="harness")
    assert (result["judge"], result["agreement"]["accuracy"]) == ("a,b,c", 1)
    assert "name at least one" in command("harness", "metaeval", "fact", data, status=2).stderr


def test_the_best_judge_is_named_and_the_cheapest_that_is_not_clearly_worse(serve):
    """`lazy` passes everything, so it agrees nearly as often as `fair`, but only by chance."""
    serve(*RULES)
    write("registry/models/m.yaml", "priced: {model: small, price: {input: 1000, output: 1000}}")
    padding = {"lazy": 50, "fair": 60, "good": 70}
    entry = "{}: {{prompt: '{{completion}} <<{{{}}}>>{}', choice_strings: [Yes, No]}}\n"
    specs = (entry.format(name, name, " and so on" * count) for name, count in padding.items())
    write("registry/modelgraded/three.yaml", "".join(specs))
    rows = []
    for number in range(120):
        right, wrong = ("No", "Yes") if number < 18 else ("Yes", "No")
        good, fair = (wrong if number in missed else right for missed in (GOOD, FAIR))
        rows.append(
            {"completion": number, "choice": right, "lazy": "Yes", "good": good, "fair": fair}
        )
    result = harness.metaeval("lazy,fair,good", rows, "priced", progress=False)
    assert (result.best, result.cheapest) == ("good by priced", "fair by priced")
    gain = result.judges[2].difference
    assert (gain.sign, gain.kappa.sign) == (0, 1)
    assert "cheapest   fair by priced" in metaeval_text(result)


def test_a_judge_with_many_failed_calls_is_not_the_best():
    rows = [row | {"second": row["choice"]} for row in rows_of(TABLE)]
    rows = [row | {"second": "crash"} if at % 2 else row for at, row in enumerate(rows)]
    result = measured(rows, "pass-fail,reworded")
    assert result["judges"][1]["agreement"]["kappa"] == 1
    assert (result["best"].split()[0], result["cheapest"]) == ("pass-fail", None)


@pytest.mark.parametrize(("questions", "noted"), [(4, True), (20, False)])
def test_many_answers_to_few_questions_are_pointed_out(questions, noted):
    rows = [
        {"input": f"q{n % questions}", "ideal": "a", "completion": f"a{n}", "choice": "Yes"}
        for n in range(20)
    ]
    notes = harness.metaeval("pass-fail", rows, lambda prompt: "Yes")["notes"]
    assert any("only 4 different questions" in note for note in notes) == noted


def test_clustering_by_the_question_keeps_the_halves():
    rows = [{"input": f"q{n}", "ideal": "a", "completion": "a", "choice": "Yes"} for n in range(30)]
    results = [
        harness.metaeval("pass-fail", rows, lambda prompt: "Yes", split="test", cluster=cluster)
        for cluster in (None, "input")
    ]
    plain, clustered = ([record.id for record in harness.Run(each["run"])] for each in results)
    assert plain == clustered and 0 < len(plain) < 30
