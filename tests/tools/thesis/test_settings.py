import lasgd
from thesis.settings import create_method_trainers, create_sequential_trainer, select_thread_counts


def test_a_twin_gets_its_settings_from_the_thesis(ratings):
    trainer = create_sequential_trainer("lastfm", ratings)
    assert (trainer.learning_rate, trainer.regularization, trainer.epochs) == (0.001, 0.2, 40)


def test_the_learning_rate_for_a_file_decreases_with_its_rating_scale():
    assert create_sequential_trainer("ratings.csv", lasgd.Ratings([0, 1], [0, 1], [1, 100])).learning_rate == 0.003 / 20


def test_the_grid_methods_have_one_part_per_thread():
    trainers = create_method_trainers(lasgd.SGD.textbook(), 3)
    assert [trainer.schedule for trainer in trainers.values()] == ["locks", "hogwild", *["sync"] * 4]
    assert {trainer.layout.grid for trainer in trainers.values() if trainer.schedule == "sync"} == {(3, 3)}
    assert [name for name, trainer in trainers.items() if trainer.layout.order == "lasgd"] == ["LASGD"]


def test_the_thread_counts_end_at_the_maximum():
    assert [select_thread_counts(maximum) for maximum in (1, 4, 6)] == [[1], [1, 2, 4], [1, 2, 4, 6]]
