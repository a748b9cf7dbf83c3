"""`Mixture` and `HMM` as scikit-learn estimators, with the names of GaussianMixture and of hmmlearn.

X is an array or a pandas or Polars frame, with NaN where a value is missing. Each parameter that is None has the
default of `lvzoo.train`, and `options` holds any other keywords of that function. `run_` is the fitted `lvzoo.Run`.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from ._commands import train
from ._frames import _title, is_frame
from ._run import _with_levels

__all__ = ["HMM", "Mixture"]

Lengths = Sequence[int] | np.ndarray | None


def _all_answered(classes: np.ndarray) -> np.ndarray:
    if classes.min() < 0:
        raise ValueError(
            f"the example at position {classes.argmin()} has no class: it lacks an input, or is impossible"
        )
    return classes


class _Estimator(DensityMixin, BaseEstimator):
    _tables: ClassVar[dict[str, str]]
    """The attribute that holds each of the run's tables."""

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        covariance_type: str = "auto",
        emission: str = "auto",
        column_types: Mapping[str, str] | None = None,
        inputs: Sequence[str] | None = None,
        inputs_affect: str | Sequence[str] | None = None,
        n_init: int | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.emission = emission
        self.column_types = column_types
        self.inputs = inputs
        self.inputs_affect = inputs_affect
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.verbose = verbose
        self.options = options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: Any, reset: bool = False) -> Any:
        if not reset:
            check_is_fitted(self)
        if is_frame(X):
            # Columns are found by their names, in any order.
            return validate_data(self, X, skip_check_array=True) if reset else X
        return validate_data(self, X, reset=reset, ensure_all_finite="allow-nan", ensure_min_samples=2 if reset else 1)

    def _seed(self, random_state: Any = None) -> int:
        state = self.random_state if random_state is None else random_state
        return state if isinstance(state, int) else int(check_random_state(state).randint(2**31))

    def _fit(self, X: Any, data: Any, **model: Any) -> Self:
        # Floats in an array are measurements, whatever their values, as they are in the rest of scikit-learn.
        are_reals = not is_frame(X) and X.dtype.kind == "f" and not np.isin(X[~np.isnan(X)], (0, 1)).all()
        options = {
            "emission": "gaussian" if self.emission == "auto" and are_reals else self.emission,
            "covariance": "diagonal" if self.covariance_type == "diag" else self.covariance_type,
            "column_types": [f"{name}={kind}" for name, kind in (self.column_types or {}).items()] or None,
            "inputs": self.inputs,
            "inputs_affect": self.inputs_affect,
            "restarts": self.n_init,
            "epochs": self.max_iter,
            "tolerance": self.tol,
            "seed": self._seed(),
        }
        self.run_ = train(data=data, verbose=self.verbose, **{**model, **options, **(self.options or {})})
        result, tables = self.run_._result_so_far, self.run_.tables()
        of_model = [*tables.get("columns", []), *tables.get("inputs", [])]
        if len(tables.get("groups", [])) == 1:
            tables.update(tables["groups"][0])
        self.converged_ = result["fit"]["converged"]
        self.n_iter_ = result["epochs"]
        self.n_parameters_ = result["fit"]["free_parameters"]
        self.n_components_ = len(result.get("clusters") or result["states"])
        self._reads_plainly = are_reals and not (self.options or self.column_types or self.inputs)
        for key, attribute in self._tables.items():
            self.__dict__.pop(attribute, None)
            if key in tables:
                setattr(self, attribute, np.array(tables[key]))
        if is_frame(X):
            self._align_with(
                [_title(name, place).strip() for place, name in enumerate(X.columns)], tables["columns"], of_model
            )
        return self

    def _align_with(self, features: list[str], of_tables: list[str], of_model: list[str]) -> None:
        """Gives the tables a place for each column of the frame, as scikit-learn's have."""
        if left_out := [name for name in features if name not in of_model]:
            message = f"these columns are not modelled: {', '.join(left_out)}; verbose=True says why"
            warnings.warn(message, stacklevel=4)
        places = [of_tables.index(name) if name in of_tables else -1 for name in features]
        for key in ("means", "rates", "covariances"):
            if (table := getattr(self, self._tables[key], None)) is not None:
                padded = np.pad(table, [(0, 0)] + [(0, 1)] * (table.ndim - 1), constant_values=np.nan)
                aligned = padded[:, places][:, :, places] if key == "covariances" else padded[:, places]
                setattr(self, self._tables[key], aligned)

    @property
    def estimates_(self) -> list[dict[str, Any]] | None:
        """Each parameter with its standard error."""
        check_is_fitted(self)
        return self.run_.result.get("estimates")

    def _sample(self, **options: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        values, levels, classes = self.run_._call("sample", {"verbose": self.verbose, **options})
        rows = values.flatten(0, -2)
        return np.array(_with_levels(rows, levels), dtype=object) if levels else rows.numpy(), classes.numpy()


class Mixture(_Estimator):
    """A finite mixture over columns of reals, counts, bits and classes."""

    _tables: ClassVar = {"prior": "weights_", "means": "means_", "covariances": "covariances_", "rates": "rates_"}

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self._checked(X, reset=True)
        return self._fit(X, X, model="mixture", components=self.n_components)

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).predict(X)

    def _classify(self, X: Any, with_posterior: bool = False) -> tuple[Tensor, ...]:
        check_is_fitted(self)
        is_array = type(X) is np.ndarray and X.dtype.kind in "fiu" and X.shape[1:] == (self.n_features_in_,)
        if self._reads_plainly and is_array and len(X) > 0:
            reals = np.require(X, np.float64, ["C", "A", "W"])
            found = self.run_._classify(reals, with_posterior, self.verbose, is_plain=True)
            if found[1].numpy().min() >= 0:  # or else some value is missing or out of range
                return found
        return self.run_._classify(self._checked(X), with_posterior, self.verbose, is_plain=False)

    def predict(self, X: Any) -> np.ndarray:
        return _all_answered(self._classify(X)[1].numpy())

    def predict_proba(self, X: Any) -> np.ndarray:
        _, classes, posterior = self._classify(X, with_posterior=True)
        _all_answered(classes.numpy())
        return posterior.numpy()

    def score_samples(self, X: Any) -> np.ndarray:
        """log p(x) of each row."""
        return self._classify(X)[0].numpy()

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log p(x) of the rows that have all their inputs."""
        return float(np.nanmean(self.score_samples(X)))

    def aic(self, X: Any) -> float:
        return float(2 * (self.n_parameters_ - np.nansum(self.score_samples(X))))

    def bic(self, X: Any) -> float:
        scores = self.score_samples(X)
        return float(self.n_parameters_ * np.log((~np.isnan(scores)).sum()) - 2 * np.nansum(scores))

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and the component that drew each."""
        return self._sample(count=n_samples, seed=self._seed())


class HMM(_Estimator):
    """A hidden Markov model. The rows of X are steps, and `lengths` cuts them into sequences.

    As in hmmlearn, `lengths` may also be the second argument. Lags go in `options`, as in `options={"lags": 1}`.
    """

    _tables: ClassVar = {
        "start": "startprob_",
        "transition": "transmat_",
        "means": "means_",
        "covariances": "covars_",
        "rates": "lambdas_",
    }

    @staticmethod
    def _sequences(X: Any, y: Any, lengths: Lengths) -> list[Any]:
        # A Pipeline passes a target for each row in the second place.
        if lengths is None:
            lengths = [len(X)] if y is None or len(y) == len(X) else y
        ends = np.cumsum(lengths).tolist()
        if ends[-1] != len(X):
            raise ValueError(f"lengths add up to {ends[-1]}, and X has {len(X)} rows")
        return [X[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def _data(self, X: Any, y: Any, lengths: Lengths) -> list[Any]:
        return self._sequences(self._checked(X), y, lengths)

    def _stacked(self, data: Any, key: str) -> list[np.ndarray]:
        answers = self.run_.infer(data, verbose=self.verbose)
        _all_answered(np.array([-1 if answer["latent"] is None else 0 for answer in answers]))
        return [answer[key].numpy() for answer in answers]

    def fit(self, X: Any, y: Any = None, *, lengths: Lengths = None) -> Self:
        X = self._checked(X, reset=True)
        return self._fit(X, self._sequences(X, y, lengths), model="hmm", states=self.n_components)

    def predict(self, X: Any, lengths: Lengths = None) -> np.ndarray:
        """The Viterbi path."""
        return np.concatenate(self._stacked(self._data(X, None, lengths), "latent"))

    def predict_proba(self, X: Any, lengths: Lengths = None) -> np.ndarray:
        return np.concatenate(self._stacked(self._data(X, None, lengths), "marginals")).astype(np.float64)

    def score(self, X: Any, y: Any = None, *, lengths: Lengths = None) -> float:
        """The total log-likelihood."""
        return float(self.run_.log_prob(self._data(X, y, lengths), verbose=self.verbose).sum())

    def score_samples(self, X: Any, lengths: Lengths = None) -> tuple[float, np.ndarray]:
        return self.score(X, lengths=lengths), self.predict_proba(X, lengths)

    def aic(self, X: Any, lengths: Lengths = None) -> float:
        return float(2 * (self.n_parameters_ - self.score(X, lengths=lengths)))

    def bic(self, X: Any, lengths: Lengths = None) -> float:
        return float(self.n_parameters_ * np.log(len(X)) - 2 * self.score(X, lengths=lengths))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """One sequence of so many steps, and its states."""
        return self._sample(count=1, max_length=n_samples, seed=self._seed(random_state))
