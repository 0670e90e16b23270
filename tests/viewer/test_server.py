"""What the server refuses, and what it keeps from an annotator."""

import http.client
import json
import re
import shutil
from pathlib import Path

import pytest
from aiohttp.test_utils import make_mocked_request

import harness
from harness.viewer import pages
from harness.viewer.access import Access
from harness.viewer.folder import RunFolder
from tests.conftest import command, write
from tests.labels.people import stored_rows
from tests.viewer import sums


def ask(viewer, path, form=None, **headers):
    connection = http.client.HTTPConnection(viewer.root.removeprefix("http://"))
    headers.setdefault("Cookie", f"harness-{connection.port}={viewer.token}")
    headers["Content-Type"] = "application/x-www-form-urlencoded"
    connection.request("GET" if form is None else "POST", path, form, headers)
    with connection.getresponse() as response:
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]
        return response.status, response.read().decode()


def label_path(viewer, key):
    action = re.search(r'id="answer" method="post" action="(.*?)"', ask(viewer, f"/label/{key}")[1])
    return f"{action[1]}&who=me"


def test_every_page_needs_the_token(view):
    sums.run()
    viewer = view()
    for path in ("/", "/run/a", "/label/a?token=", "/run/a?token=%C3%A9", "/compare?run=a&run=a"):
        status, html = ask(viewer, path, Cookie="")
        assert status == 403 and "sums" not in html and "harness view" in html
    assert (
        ask(viewer, label_path(viewer, "a"), "choice=Yes", Cookie="", Origin=viewer.root)[0] == 403
    )
    assert not stored_rows()
    assert ask(viewer, f"/run/a?token={viewer.token}", Cookie="")[0] == 200


def test_the_address_that_a_browser_is_started_with_works_once():
    access = Access(1)
    path = access.single_use_address.removeprefix("http://127.0.0.1:1")
    request = make_mocked_request("GET", path, {"Host": "localhost"})
    assert access.refusal(request) is None and access.refusal(request)


def test_only_the_viewers_own_pages_write(view):
    sums.run()
    address = view()
    path = label_path(address, "a")
    assert ask(address, "/run/a", Host="other.test")[0] == 403
    assert ask(address, "/run/a", Host="localhost.other.test")[0] == 403
    assert ask(address, "/run/a", Host="localhost:9000")[0] == 200
    assert ask(address, f"{path}&choice=Yes")[0] == 200
    assert ask(address, path, "choice=Yes")[0] == 403
    for origin in ("null", "http://other.test", "http://127.0.0.1:1"):
        assert ask(address, path, "choice=Yes", Origin=origin)[0] == 403
    for form in ("choice=Maybe", "choice=", "note=x", "choice=Yes&undo="):
        assert ask(address, path, form, Origin=address.root)[0] == 400
    assert ask(address, "/label/a?item=none&who=me", "choice=Yes", Origin=address.root)[0] == 400
    assert not stored_rows()
    assert ask(address, path, "choice=Yes", Origin=address.root)[0] == 303


def test_nothing_outside_the_folder_is_read_or_written(view, tmp_path):
    sums.run("outside", name="private")
    for name in ("records", "labels", "members"):
        sums.run(f"runs/{name}")
    Path("runs/link").symlink_to(tmp_path / "outside")
    Path("runs/records/samples.jsonl").unlink()
    Path("runs/records/samples.jsonl").symlink_to(tmp_path / "outside/samples.jsonl")
    Path("runs/labels/labels.jsonl").symlink_to(tmp_path / "outside/written")
    manifest = json.loads(Path("runs/members/run.json").read_text())
    write("runs/members/run.json", [manifest | {"members": {"x": "../../outside"}}])
    address = view()
    for key in ("../outside", "..%2Foutside", tmp_path / "outside", "link", "records", "members"):
        status, html = ask(address, f"/run/{key}")
        assert status in (400, 404) and "private" not in html, key
    assert ask(address, "/compare/labels?baseline=../outside")[0] == 400
    assert ask(address, "/static/../server.py")[0] in (403, 404)
    assert ask(address, "/label/labels?item=k&who=me", "choice=Yes", Origin=address.root)[0] == 400
    assert not Path("outside/written").exists()
    assert "private" not in ask(address, "/")[1]


def test_damaged_runs_are_listed_beside_sound_ones(view):
    sums.run()
    sound = json.loads(Path("runs/a/run.json").read_text())
    changes = [{"summary": None, "spec": {}}, {"created": "?"}]
    changes += [{"members": {"itself": "."}}, {"format": 99}]
    for number, content in enumerate(["{", "[" * 10_000, *([sound | c] for c in changes)]):
        write(f"runs/bad{number}/run.json", content)
    with Path("runs/a/samples.jsonl").open("ab") as file:
        file.write(b'\xff\n{"id": "torn')
    address = view()
    status, html = ask(address, "/")
    assert status == 200 and html.count(">damaged<") == 6 and 'href="/run/a"' in html
    assert "1–40 of 40" in ask(address, "/run/a")[1]
    assert "cannot be shown" in ask(address, "/run/bad2")[1]
    assert ask(address, "/run/a?page=x")[0] == 400
    assert "1–40 of 40" in ask(address, "/run/a?page=99")[1]


@pytest.mark.parametrize("grader", ["judge", "cascade"])
def test_the_page_to_label_is_the_same_whatever_the_verdict(view, grader):
    cascade = {"type": "cascade", "rule": {"type": "includes"}, "judge": sums.JUDGE}
    spec = {"metaeval": True, "grader": cascade if grader == "cascade" else sums.JUDGE}
    labels = ["correct", "incorrect"] if grader == "cascade" else ["Yes", "No"]
    pages = set()
    for flip in (0, 1):  # The two runs give each sample opposite verdicts and human labels.
        data = [
            row | {"completion": "?", "choice": labels[n ^ flip], "old_verdict": labels[n ^ flip]}
            for n, row in enumerate(sums.rows(2))
        ]

        def judge(prompt, flip=flip):
            return f"Reasons {flip}.\n\n" + ["Yes", "No"][("1 + 1" in prompt) ^ flip]

        sums.run(f"runs{flip}/a", judge=judge, data=data, **spec)
        pages.add(ask(view(f"runs{flip}"), "/label/a"))
    [(status, html)] = pages
    assert status == 200 and re.search(r'id="item">s[01]<', html)


def test_one_runs_folder_a_set_and_a_replaced_run(view):
    sums.run_set()
    address = view("runs/set")
    assert 'href="/run/staged"' in ask(address, "/run/")[1]
    assert "rule accepted" in ask(address, "/run/staged")[1]
    assert 'href="/compare/judged?baseline=judged"' in ask(address, "/compare/?baseline=")[1]
    assert "several runs" in ask(address, "/label/")[1]
    shutil.rmtree("runs/set")
    sums.run("runs/set/staged", data=sums.rows(3))
    assert "1–3 of 3" in ask(address, "/run/staged")[1]


def test_the_list_starts_empty_then_pages_and_searches(view):
    viewer = view()
    assert "No runs yet" in ask(viewer, "/")[1]
    sums.run("runs/a", data=sums.rows(6), limit=2)
    for number in range(60):
        shutil.copytree("runs/a", f"runs/copy-{number}")
    assert "51–61 of 61" in ask(viewer, "/?page=2")[1]
    assert "1–11 of 11" in ask(viewer, "/?q=SUMS+copy-5")[1]
    for path in ("/", "/run/a", "/history/a", "/compare/a?baseline=copy-1", "/label/a"):
        assert ">2 of 6<" in ask(viewer, path)[1], path


@pytest.mark.parametrize("line", ["{not json", '{"id": "s1", "choice": "Yes", "answer_hash": "x"}'])
def test_unusable_labels_give_a_note_on_every_page(line):
    run, folder = sums.run(data=sums.rows(4)), RunFolder(Path("runs"))
    write("runs/a/labels.jsonl", f"{line}\n")
    query = {"id": "s1", "who": "me"}
    harness.report(run, "report.html")
    shown = [pages.run(folder, "a", query), pages.sample(folder, "a", query)]
    shown += [pages.queue(folder, "a", query, tab) for tab in pages.QUEUES]
    shown += [
        pages.comparison(folder, "a", {"baseline": "a"}),
        Path("report.html").read_text("utf-8"),
    ]
    for html in shown:
        assert "labels.jsonl:1" in html and "cannot be used" in html


def test_a_taken_port_is_an_error(view):
    port = view().root.rpartition(":")[2]
    assert "in use" in command("harness", "view", "--no-open", "--port", port, status=2).stderr


def test_a_label_knows_its_answer_and_how_far_the_run_had_come(view):
    for name, answer in (("a", "2"), ("same", "2"), ("other", "3")):
        sums.run(f"runs/{name}", data=[row | {"completion": answer} for row in sums.rows(4)])
    address = view()
    ask(address, label_path(address, "a"), "choice=Yes", Origin=address.root)
    assert stored_rows()[0]["drawn_from"] == 4
    labels = ("--labels", *Path("registry/labels").glob("*.jsonl"))
    assert "Too few" in command("harness", "correct", "runs/same", *labels, status=2).stdout
    assert "not checked" in command("harness", "correct", "runs/other", *labels, status=2).stdout
