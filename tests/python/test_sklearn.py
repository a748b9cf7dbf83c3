"""The estimators under scikit-learn's own checks and tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from lvzoo.sklearn import HMM, Mixture


@pytest.fixture
def regimes():
    return np.random.default_rng(0).normal(np.arange(180)[:, None] // 15 % 2 * 6.0, size=(180, 2))


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([Mixture(2, covariance_type="diag", n_init=1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_mixture_agrees_with_scikit_learn(regimes):
    ours = Mixture(2, covariance_type="full").fit(regimes)
    theirs = GaussianMixture(2, random_state=0, reg_covar=0).fit(regimes)
    assert ours.bic(regimes) == pytest.approx(theirs.bic(regimes))
    assert ours.aic(regimes) == pytest.approx(theirs.aic(regimes))
    assert np.allclose(np.sort(ours.means_, axis=0), np.sort(theirs.means_, axis=0))
    rows, components = ours.sample(50)
    assert (ours.predict(rows) == components).all()


def test_a_search_finds_the_size_of_a_frame(regimes):
    frame = pd.DataFrame({"y": regimes[:, 0], "side": np.where(regimes[:, 1] > 3, "high", "low")})
    search = GridSearchCV(Mixture(), {"n_components": [1, 2]}, cv=3).fit(frame)
    assert search.best_params_ == {"n_components": 2}
    again = pickle.loads(pickle.dumps(search.best_estimator_))
    assert (again.predict(frame[["side", "y"]]) == search.predict(frame)).all()


def test_an_hmm_takes_lengths_as_hmmlearn_does(regimes):
    model = HMM(2).fit(regimes, [100, 80])
    assert model.score(regimes, lengths=[100, 80]) == pytest.approx(model.run_.result["fit"]["log_likelihood"])
    assert model.bic(regimes, [100, 80]) == pytest.approx(model.run_.result["fit"]["bic"])
    assert (model.predict(regimes) == model.predict_proba(regimes).argmax(1)).all()
    assert model.transmat_.diagonal() == pytest.approx(14 / 15, abs=0.02)
    assert [part.shape for part in model.sample(7)] == [(7, 2), (7,)]
    pipeline = make_pipeline(StandardScaler(), clone(model)).fit(regimes, hmm__lengths=[100, 80])
    assert abs(np.corrcoef(pipeline.predict(regimes), model.predict(regimes))[0, 1]) == pytest.approx(1)
    with pytest.raises(ValueError, match="lengths add up to 100"):
        model.fit(regimes, lengths=[100])


@pytest.mark.parametrize("rows", [1, 180, 60_000])
def test_labels_are_the_same_by_every_way_in(regimes, rows, tmp_path):
    ours = Mixture(3, covariance_type="full", n_init=1).fit(regimes)
    theirs = GaussianMixture(3).fit(regimes)
    theirs.weights_, theirs.means_ = ours.weights_, ours.means_
    theirs.precisions_cholesky_ = np.linalg.cholesky(np.linalg.inv(ours.covariances_))
    values = np.random.default_rng(1).normal(3, 5, (rows, 2))

    def check(data):
        assert (ours.predict(data) == theirs.predict(values)).all()
        assert np.allclose(ours.predict_proba(data), theirs.predict_proba(values), atol=1e-9)
        assert np.allclose(ours.score_samples(data), theirs.score_samples(values), rtol=1e-9)

    check(values)
    check(np.asfortranarray(values))
    ours.run_.save(tmp_path / "run")
    check(values)


def test_labelling_takes_missing_values_and_refuses_infinite_ones(regimes):
    fitted = Mixture(2, covariance_type="full", n_init=1).fit(regimes)
    values = np.array([[0.0, 0.1], [np.nan, 6.0], [np.nan, np.nan]])
    assert np.allclose(fitted.predict_proba(values), fitted.run_.infer(values)["posterior"])
    assert np.allclose(fitted.predict_proba(values)[2], fitted.weights_)
    with pytest.raises(ValueError, match="infinity"):
        fitted.predict(np.array([[0.0, np.inf]]))
    with pytest.raises(ValueError, match="out of range"):
        fitted.score_samples(np.array([[0.0, 0.0], [0.0, 9.97e36]]))


def test_labels_follow_a_run_that_is_resumed(regimes):
    with pytest.warns(UserWarning, match="still improving"):
        fitted = Mixture(3, covariance_type="full", n_init=1, max_iter=2).fit(regimes)
    before = fitted.score(regimes)
    fitted.run_.resume(epochs=500, verbose=False)
    assert before < fitted.score(regimes) == pytest.approx(fitted.run_.log_prob(regimes).mean().item())


def test_standard_errors_that_waited_are_those_of_the_data_that_was_fitted(regimes, tmp_path):
    at_once = Mixture(2, n_init=1, options={"out": tmp_path / "at-once"}).fit(regimes)
    waited, saved, pickled = (Mixture(2, n_init=1).fit(regimes) for _ in range(3))
    regimes *= 0
    saved.run_.save(tmp_path / "saved")
    assert at_once.estimates_[0]["standard_error"] > 0
    for other in (waited, saved, pickle.loads(pickle.dumps(pickled))):
        assert other.estimates_ == at_once.estimates_
    assert (tmp_path / "saved/report.html").exists()


def test_the_tables_keep_a_place_for_a_column_that_is_left_out(regimes):
    frame = pd.DataFrame({"same": 5.0, "x": regimes[:, 0], "y": regimes[:, 1] + 100})
    with pytest.warns(UserWarning, match="not modelled: same"):
        fitted = Mixture(2, covariance_type="full", n_init=1).fit(frame)
    plain = Mixture(2, covariance_type="full", n_init=1).fit(frame[["x", "y"]])
    assert np.array_equal(
        Mixture(2, covariance_type="full", n_init=1).fit(pd.DataFrame(regimes + [0, 100])).means_, plain.means_
    )
    assert np.isnan(fitted.means_[:, 0]).all()
    assert np.array_equal(fitted.means_[:, 1:], plain.means_)
    assert np.array_equal(fitted.covariances_[:, 1:, 1:], plain.covariances_)
