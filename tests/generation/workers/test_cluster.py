import sqlite3
from contextlib import closing

import pytest

from judgekit.errors import InputError, InputWarning
from judgekit.generation.workers import Lost, run_jobs
from tests.generation.studies import assert_same_work, query, study_in
from tests.generation.workers.cluster import ON_RAY, cluster  # noqa: F401
from tests.generation.workers.jobs import Holding, in_stages, load, load_and_die, wait_until

pytestmark = ON_RAY


def echoes(count):
    return [("echo", number) for number in range(count)]


def test_each_job_arrives_once_though_workers_are_killed(cluster, tmp_path, capsys):  # noqa: F811
    (tmp_path / "met").mkdir()
    meet, poison = ("meet", str(tmp_path / "met")), ("die", str(tmp_path / "attempts"))
    jobs = [meet, meet, ("die once", str(tmp_path / "died")), *echoes(20), poison]
    database = sqlite3.connect(":memory:")  # Its cursor refuses any other thread.
    database.execute("CREATE TABLE jobs (action, argument)")
    database.executemany("INSERT INTO jobs VALUES (?, ?)", jobs)
    progress = []

    cursor = database.execute("SELECT * FROM jobs")
    done = list(run_jobs(load, cursor, cluster.scale(retries=1), progress.append))

    assert sorted((job for job, _ in done), key=repr) == sorted(jobs, key=repr)
    assert all(result["argument"] == job[1] for job, result in done if job != poison)
    assert len({result["parent"] for job, result in done if job == meet}) == 2
    assert (tmp_path / "died").exists()
    lost = dict(done)[poison]
    assert isinstance(lost, Lost)
    assert lost.attempts == len((tmp_path / "attempts").read_text()) == 2
    assert sum(units["steps"] for units in progress) == 3 * (len(jobs) - 1)
    assert capsys.readouterr().out == ""


def test_workers_hold_many_jobs_and_only_a_deadly_one_is_lost(cluster, tmp_path):  # noqa: F811
    poison, done = ("die", str(tmp_path / "attempts")), []
    jobs = in_stages([*echoes(6), poison, ("echo", 6), ("echo", 7)], done)
    for each in run_jobs(Holding, jobs, cluster.scale(retries=0)):
        done.append(each)
    results = dict(done)
    assert isinstance(results.pop(poison), Lost) and len(done) == 17
    assert {job[1] for job in results} == {*range(8), *(f"after {n}" for n in range(8))}
    assert max(result["company"] for result in results.values()) > 1


def test_a_killed_nodes_job_is_done_on_the_other(cluster, tmp_path):  # noqa: F811
    jobs = [*[("wait for", str(tmp_path / "go"))] * 2, *echoes(5)]
    progress = []
    with cluster.losing_a_node() as kill:

        def kill_when_both_work(units):
            progress.append(units)
            if len(progress) == 2:
                kill()
                (tmp_path / "go").touch()

        done = list(run_jobs(load, jobs, cluster.scale(), kill_when_both_work))
    assert sorted(map(repr, (job for job, _ in done))) == sorted(map(repr, jobs))
    assert all(result["argument"] == job[1] for job, result in done)
    assert sum(units["steps"] for units in progress) == 3 * len(jobs)


def test_users_modules_warnings_and_errors_cross_over(cluster, tmp_path):  # noqa: F811
    (tmp_path / "my_worker.py").write_text("from tests.generation.workers.jobs import work")
    jobs = [("warn", "Odd."), ("refuse", "Row 3 is bad.")]
    results = run_jobs(
        lambda: __import__("my_worker").work, jobs, cluster.scale(workers=1), folder=tmp_path
    )
    with pytest.warns(InputWarning, match="Odd"):
        next(results)
    with pytest.raises(InputError) as caught:
        next(results)
    assert (type(caught.value), str(caught.value)) == (InputError, "Row 3 is bad.")
    assert "jobs.py" in str(caught.value.__cause__)


def test_a_model_that_kills_its_worker_ends_the_run(cluster):  # noqa: F811
    with pytest.raises(InputError, match="died before it had loaded"):
        list(run_jobs(load_and_die, echoes(1), cluster.scale(workers=1, retries=1)))


def test_the_callers_own_ray_is_used_and_left_running(cluster):  # noqa: F811
    import ray
    from ray.util import placement_group

    with ray.init(cluster.address):
        with pytest.raises(InputError, match=r"2 GPU\(s\) each.*room for 0"):
            next(run_jobs(load, echoes(1), cluster.scale(gpus_per_worker=2)))

        with closing(run_jobs(load, echoes(9), cluster.scale(workers=1))) as abandoned:
            next(abandoned)
        wait_until(lambda: ray.available_resources().get("GPU") == 2)

        assert placement_group([{"GPU": 1}] * 2).wait(60)
        with pytest.raises(InputError, match="no room for a worker"):
            next(run_jobs(load, echoes(1), cluster.scale(timeout=1)))
        assert ray.is_initialized()


MY_METHOD = """
from judgekit.generation.methods import Eviction

class Mine(Eviction):
    def score(self, layer):
        return layer.values.norm(dim=-1)
"""


def test_a_study_on_ray_is_the_one_that_this_process_makes(cluster, tmp_path, model):  # noqa: F811
    studies = []
    # One worker, because each has to import torch.
    for name, scale in (("ray", {"address": cluster.address}), ("alone", {})):
        study = study_in(
            tmp_path / name,
            model,
            scale=scale | {"workers": 1},
            methods=["full_kv", "mine@4", "kivi@2bit"],
            options={"mine": {"class": "mine:Mine"}},
            temperature=0,
        )
        (study.folder / "mine.py").write_text(MY_METHOD)
        assert study.generate().outputs == 18
        assert query(study, "SELECT * FROM engine_calls WHERE stage = 'replay'")["size"].sum() == 18
        studies.append(study)
    assert_same_work(*studies)
