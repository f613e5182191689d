"""The real command, under faults, kills and Ctrl-C."""

import random
import signal
import subprocess
import sys
import threading
from collections import Counter
from functools import partial
from subprocess import PIPE

import pytest

import judgekit
from tests.helpers import run
from tests.judges.server import DROP, Http, Says, by_the_text, error, user_text, verdict
from tests.judges.studies import hosted, labels, study_of, truth

OUTPUTS, IN_FLIGHT = 600, 32


def start(study, *flags):
    command = [sys.executable, "-m", "judgekit", "judge", "--study", study.folder, *flags]
    # A job in the background of a shell starts with Ctrl-C ignored.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True, preexec_fn=heed)


def test_many_outputs_under_20_percent_faults_and_three_kills(tmp_path, server):
    study = study_of(tmp_path, OUTPUTS, hosted(server, concurrency=IN_FLIGHT))
    paid, faults, lock, rng = Counter(), Counter(), threading.Lock(), random.Random(0)
    kills = [120, 270, 450]

    def answer(body):
        opposite = verdict("BROKEN" in user_text(body))
        kinds = [
            *(DROP, error(500, "Oops"), error(429, "Slow", headers=[("retry-after-ms", "5")])),
            *(Http(200, "<html>"), Http(200, {"error": {}}), Says("Looks right.")),
            *(Says(opposite, "refusal"), Says(opposite, "length")),
        ]
        with lock:
            if rng.random() < 0.2:
                faults[kind := rng.randrange(len(kinds))] += 1
                return kinds[kind]
            paid[user_text(body)] += 1
            if kills and len(paid) == kills[0]:
                kills.pop(0)
                process.kill()
        return by_the_text(body)

    server.answer, server.check_requests, stored, lost = answer, False, set(), 0
    for _ in range(3):
        process = start(study, "--retry-failed")
        process.communicate()
        assert process.returncode == -signal.SIGKILL
        assert labels(study).items() <= truth(OUTPUTS).items()
        with lock:
            unstored = paid.total() - len(labels(study))
            stored.add(frozenset((text, paid[text]) for text in texts_of(labels(study), paid)))
        assert unstored <= IN_FLIGHT * len(stored)
        lost = unstored
    for _ in range(15):
        if len(labels(study)) < OUTPUTS:
            study.judge(retry_failed=True)

    assert labels(study) == truth(OUTPUTS)
    assert len(faults) == 8 and faults.total() > 120
    assert lost <= paid.total() - OUTPUTS <= 3 * IN_FLIGHT
    assert all(paid[text] == times for at_a_kill in stored for text, times in at_a_kill)


def texts_of(ids, texts):
    return [text for text in texts if f"secret-id-{text.split('Chain ')[1].split('.')[0]}" in ids]


def test_ctrl_c_stores_what_is_in_flight_and_a_second_run_is_refused(tmp_path, server):
    study = study_of(tmp_path, 40, hosted(server, concurrency=4))
    busy, go_on = threading.Event(), threading.Event()

    def answer(body):
        if len(server.bodies) == 5:
            busy.set()
        if len(server.bodies) > 1:
            go_on.wait(60)
        return by_the_text(body)

    server.answer = answer
    process = start(study)
    assert busy.wait(120)
    with pytest.raises(judgekit.InputError, match="already running"):
        study.judge()
    process.send_signal(signal.SIGINT)
    assert "in flight" in process.stderr.readline()
    go_on.set()
    assert "Traceback" not in process.communicate()[1] and process.returncode
    assert len(labels(study)) == 5
    study.judge()
    assert labels(study) == truth(40) and set(server.sent().values()) == {1}


def test_a_stopped_judge_is_one_message_and_a_failing_exit(tmp_path, server):
    server.answer = lambda body: error(401, "No")
    done = run(study_of(tmp_path, 2, hosted(server)).folder, "judge")
    (said,) = done.stderr.splitlines()
    assert "judge j" in said and "api_key_env" in said
    assert done.returncode == 1
