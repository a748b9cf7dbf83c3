import copy
import gc
import multiprocessing
import os
import pickle
import resource
import shutil
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import lvzoo

LINES = ["a b", "b a a"] * 20
HMM = {"model": "hmm", "states": 2, "inference": "em", "data": LINES, "epochs": 2, "verbose": False}
COPIERS = [copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_of_a_run_outlives_the_original(copier):
    run = lvzoo.train(**HMM)
    scores, temporary = run.log_prob(LINES), os.fspath(run)
    twin = copier(run)
    del run
    gc.collect()
    assert not os.path.exists(temporary)
    assert twin.path is None and twin.log_prob(LINES).equal(scores)
    assert twin.resume(epochs=4, patience=0).result["epochs"] == 4


@pytest.mark.parametrize("copier", COPIERS)
def test_a_copy_of_a_comparison_or_of_one_of_its_runs_outlives_the_original(copier):
    comparison = lvzoo.compare(**HMM, seeds=2)
    table, scores = str(comparison), comparison.runs[1].log_prob(LINES)
    twin, one = copier(comparison), copier(comparison.runs[1])
    del comparison
    gc.collect()
    assert str(twin) == table and twin.runs[1].log_prob(LINES).equal(scores) and one.log_prob(LINES).equal(scores)
    assert all(os.path.exists(run["path"]) for run in twin.result["runs"])
    assert lvzoo.report(twin.save("saved").path).summary == twin.summary


def test_a_saved_run_keeps_its_folder_while_that_is_unchanged():
    run = lvzoo.train(**HMM, out="run")
    stored, scores = pickle.dumps(run), run.log_prob(LINES)
    assert pickle.loads(stored).path == run.path
    copy.deepcopy(run).resume(epochs=3)
    assert run.result["epochs"] == 2
    lvzoo.train(**HMM, out="run", seed=5, force=True)
    assert pickle.loads(stored).path is None and pickle.loads(stored).log_prob(LINES).equal(scores)
    shutil.rmtree("run")
    assert pickle.loads(stored).log_prob(LINES).equal(scores)


def test_a_run_comes_back_from_another_process():
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        run = pool.submit(lvzoo.train, **HMM).result()
    assert run.log_prob(LINES).equal(lvzoo.train(**HMM).log_prob(LINES))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_leaves_its_parents_run_alone():
    run = lvzoo.train(**HMM)
    if (child := os.fork()) == 0:
        del run
        gc.collect()
        os._exit(0)
    os.waitpid(child, 0)
    assert run.result["status"] == "ok"


def test_the_runs_of_a_comparison_follow_it_when_it_is_saved():
    comparison = lvzoo.compare(**HMM, seeds=1)
    (run,) = comparison.runs
    assert run.path is None
    comparison.save("saved")
    assert run.path == Path("saved/em/seed-0").absolute() and run.result["status"] == "ok"


def test_a_save_that_fails_can_be_tried_again():
    run = lvzoo.train(**HMM)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        with pytest.raises(Exception, match="cannot write"):
            run.save("run")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert run.save("run").result["status"] == "ok"


def test_saving_by_force_leaves_other_files():
    lvzoo.train(**HMM, out="run")
    Path("run/notes.txt").write_text("mine")
    assert lvzoo.train(**{**HMM, "epochs": 1}).save("run", force=True).result["epochs"] == 1
    assert Path("run/notes.txt").read_text() == "mine"
