"""The workers: their limits, and that none outlives its parent."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from harness import check_math
from harness.graders.maths.check import MathsCheck
from harness.graders.maths.finding import unsure
from harness.graders.maths.pool import pool
from tests.conftest import command, read_jsonl, write

pytestmark = pytest.mark.slow

TOWER = r"\boxed{9^{9^{9^{9}}}}"
ROOT_12 = {"gold": r"2\sqrt{3}", "response": r"\boxed{\sqrt{12}}"}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def workers(pid=None):
    children = psutil.Process(pid).children()
    return [child for child in children if running(child) and "maths" in str(child.cmdline())]


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_checks_run_from_many_threads():
    def check(n):
        return check_math(
            gold=rf"{n}\sqrt{{2}}", response=rf"\boxed{{\sqrt{{{2 * n * n + n % 2}}}}}"
        )

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(check, range(2, 22))) == ["correct", "incorrect"] * 10


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limit")
def test_a_check_past_the_memory_limit_is_unsure():
    pool().close()
    check_math(**ROOT_12)
    (worker,) = workers()
    assert worker.rlimit(psutil.RLIMIT_DATA) == (2**30, 2**30)
    worker.rlimit(psutil.RLIMIT_DATA, (worker.memory_info().data + 2**24, 2**30))
    finding = MathsCheck(["7"], r"\boxed{2^{2^{40}} + x}", 0).run(timeout_s=120)
    pool().close()
    assert finding == unsure("out of memory")


def test_a_worker_that_died_while_idle_is_replaced():
    check_math(**ROOT_12)
    for worker in workers():
        worker.kill()
    until(lambda: not workers())
    assert check_math(**ROOT_12) == "correct"


@posix
@pytest.mark.parametrize("ending", ["exit", "killed when idle", "killed in a check"])
def test_a_script_with_no_main_guard_leaves_no_worker(ending):
    script = f"""
        import harness, sys
        from harness.graders.maths.check import MathsCheck
        print(harness.check_math(**{ROOT_12!r}), "sympy" in sys.modules, flush=True)
        if input() == "killed in a check":
            MathsCheck(["7"], {TOWER!r}, 0).run(timeout_s=600)
        input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, write("script.py", script)], **pipes) as parent:
        assert parent.stdout.readline() == "correct False\n"
        (worker,) = workers(parent.pid)
        spent = worker.cpu_times().user
        print(ending, file=parent.stdin, flush=True)
        if ending == "killed in a check":
            until(lambda: worker.cpu_times().user > spent + 0.2)
        if ending != "exit":
            parent.send_signal(signal.SIGKILL)
        assert parent.communicate("\n")[0] == ""
    until(lambda: not running(worker))


def test_a_run_records_a_timeout_and_grades_the_rest(serve):
    serve()
    rows = [{"ideal": [-1, n], "completion": rf"\boxed{{\sqrt{{{n * n}}}}}"} for n in range(20)]
    rows.insert(3, {"ideal": "7", "completion": TOWER})
    write("rows.jsonl", [{"input": "?", **row} for row in rows])
    write("registry/evals/sums.yaml", "sums: {grader: {type: math, timeout_s: 2}}")
    done = command("harness-run", "sums", "--data", "rows.jsonl", "--out", "run", "--json")
    metrics = json.loads(done.stdout)["metrics"]
    assert (metrics["accuracy"], metrics["unsure_count"]) == (20 / 21, 1)
    (tower,) = [record for record in read_jsonl("run/samples.jsonl") if record["id"] == "3"]
    assert (tower["choice"], tower["grade"]["reason"]) == ("unsure", "timeout after 2 s")


def test_a_bad_float_round_stops_the_run_before_any_call(serve):
    server = serve()
    write("rows.jsonl", [{"input": "?", "ideal": "1", "float_round": r} for r in (None, "two")])
    write("registry/evals/sums.yaml", "sums: {grader: {type: math}}")
    done = command("harness-run", "sums", "m", "--data", "rows.jsonl", status=2)
    assert "rows.jsonl:2: `float_round` is 'two'" in done.stderr
    assert server.requests == []
