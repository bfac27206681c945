"""The `Recommender` trainer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import override

from lasgd.als.trainer import ImplicitALS
from lasgd.data.ratings import Ratings
from lasgd.item_item.trainer import ListTrainer
from lasgd.models.factors.scorer import find_factor_scorer
from lasgd.models.lists.blend import MAX_WEIGHT, WEIGHT_NAMES
from lasgd.models.lists.strengths import ValueScale
from lasgd.models.lists.timeline import Timeline
from lasgd.neighbors.regression import RegressionOptions
from lasgd.recommender.defaults import choose_factor_count, get_default_weights
from lasgd.recommender.holdout import create_holdout
from lasgd.recommender.run import BlendSettings, RecommenderRun
from lasgd.recommender.search import search_weights
from lasgd.runtime import options
from lasgd.runtime.messages import Option, OptionError
from lasgd.training.run import TrainingData

# With fewer pairs, a held-out part cannot improve on the default weights.
_MIN_SEARCHED_PAIR_COUNT = 1000
_INNER_EPOCHS = 5
_DEFAULT_HALF_LIFE = 0.25
# Fewer repeated events are likely to be corrections or accidents.
_MIN_REPEAT_FRACTION = 0.01


@dataclass(frozen=True, kw_only=True, repr=False)
class Recommender(ListTrainer):
    """The best lists: a blend of factors, item-item regression, popularity and time, which tunes itself.

    It takes events, counts or ratings, and chooses the weights of the blend on a part of them that it holds out.
    The same data, options and `seed` give bitwise identical results on any number of threads.

    Parameters
    ----------
    factors : int or None, default None
        The length of each user's and item's vector, from 1 to 4,096. None derives it from the size of the data.
    neighbors : int, default 100
        The maximum number of items that each item is regressed on, from 1 to 2,048.
    epochs : int, default 7
        The maximum number of passes that fit the factors.
    regularization : float or None, default None
        The L2 penalty on the factors, as for `ImplicitALS`. None derives it from the shape of the data.
    values : {"auto", "ratings", "counts"}, default "auto"
        What the values are. A low rating is weak evidence of interest, and a count of 0 is none.
    use_times : bool or None, default None
        Whether to predict what comes after the latest event. None does so if there are times, unless the data is a
        part of a split at random or by user, whose other part is from the same period.
    half_life : float, default 0.25
        The age at which an event has lost half of the strength that it can lose, as a fraction of the training events.
    weights : mapping of str to float, or None, default None
        The weights of the blend by name, which skips the search. An omitted name keeps its default.
    patience : int or None, default None
        Stop after this many epochs without a higher validation NDCG, and keep the best epoch.
    seed : int, default 0
        The seed of the initial factors and of the held-out part.
    threads : int or None, default None
        The number of threads. None uses every available core.

    Raises
    ------
    ValueError
        If an option is out of range, or `weights` has an unknown name.
    TypeError
        If an option has the wrong type.
    """

    method = "recommender"

    epochs: int = 7
    factors: int | None = None
    regularization: float | None = None
    use_times: bool | None = None
    half_life: float = _DEFAULT_HALF_LIFE
    weights: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        factor_trainer = self._create_factor_trainer(1 if self.factors is None else self.factors)
        validated = {
            "factors": self.factors and factor_trainer.factors,
            "regularization": factor_trainer.regularization,
            "half_life": options.check_positive("half_life", self.half_life),
            "weights": None if self.weights is None else _check_weights(self.weights),
        }
        if self.use_times is not None:
            options.check_type("use_times", self.use_times, bool)
        options.set_frozen_fields(self, validated)

    @override
    def _create_run(self, data: TrainingData) -> RecommenderRun:
        ratings, factor_count = data.ratings, self.factors
        if factor_count is None and data.start is not None:
            factor_count = find_factor_scorer([data.start.ranking_scorer]).factor_count
        factor_trainer = self._create_factor_trainer(factor_count or choose_factor_count(ratings))
        value_scale, timeline = ValueScale.from_ratings(ratings, self.values), self._create_timeline(ratings)
        events = ratings._duplicate_events
        has_repeats = (
            timeline is not None
            and events is not None
            and len(events.values) >= 2 * _MIN_REPEAT_FRACTION * len(ratings)
        )
        weights = get_default_weights(timeline is not None) | dict(self.weights or {})
        regression = RegressionOptions(self.neighbors)
        settings = BlendSettings(factor_trainer, regression, value_scale, timeline, has_repeats, weights, data.threads)
        if self.weights is None and len(ratings) >= _MIN_SEARCHED_PAIR_COUNT:
            settings = settings._replace(weights=self._search_weights(ratings, settings))
        return RecommenderRun(ratings, settings, data.start)

    def _create_factor_trainer(self, factor_count: int) -> ImplicitALS:
        return ImplicitALS(factors=factor_count, regularization=self.regularization, seed=self.seed)

    def _create_timeline(self, ratings: Ratings) -> Timeline | None:
        if self.use_times is False or (self.use_times is None and ratings._metadata.is_random_part):
            return None
        if (timeline := Timeline.from_ratings(ratings)) is None and self.use_times:
            raise OptionError(
                t"{Option('use_times', True)} requires different times; name their column with {Option('time')}"
            )
        return timeline and timeline._replace(half_life=self.half_life)

    def _search_weights(self, ratings: Ratings, settings: BlendSettings) -> Mapping[str, float]:
        """A warm start is not used here, because it may have been trained on the held-out part."""
        holdout = create_holdout(ratings, settings.value_scale, settings.timeline is not None, self.seed)
        if not len(holdout.users) or not holdout.train.values.any():
            return settings.weights
        timeline = settings.timeline and settings.timeline.refit(holdout.train)
        # A split at random holds out no repeat, so it cannot weigh them.
        has_repeats = settings.has_repeats and holdout.is_by_time
        run = RecommenderRun(holdout.train, settings._replace(timeline=timeline, has_repeats=has_repeats))
        for epoch_index in range(_INNER_EPOCHS):
            run.run_epoch(epoch_index)
        return search_weights(*run.export_scorers(), run.events.pair_counts, holdout)


def _check_weights(weights: Mapping[str, float]) -> Mapping[str, float]:
    options.check_type("weights", weights, Mapping)
    for name, weight in weights.items():
        options.check_choice("a name in weights", name, WEIGHT_NAMES)
        if abs(options.check_finite_number(f"the weight {name}", weight)) > MAX_WEIGHT:
            raise ValueError(f"the weight {name} must be between {-MAX_WEIGHT:g} and {MAX_WEIGHT:g}, got {weight}")
    return frozendict({name: float(weight) for name, weight in weights.items()})
