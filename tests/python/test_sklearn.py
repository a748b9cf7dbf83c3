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
