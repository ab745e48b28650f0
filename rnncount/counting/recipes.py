"""Named settings. Every recipe keeps Dale's law, and on the counting task trains on R ≤ 5 alone."""

from rnncount.core.settings import require_known
from rnncount.counting.settings import Settings
from rnncount.rnn.settings import GENERAL

RECIPES = {
    "paper": Settings(),
    "paper-like": Settings(grace_ms=10),
    "quick": Settings(dt_ms=20, epochs=120, batch_size=5, learning_rate=2e-3),
    "robust": Settings(
        min_left=0,
        stages=(1, 2, 3, 4, 5, 6, 8, 12, 20),
        epochs=300,
        batch_size=15,
        train_dt_ms=10,
        cosine_decay=True,
        keep="last",
    ),
    "counter": Settings(
        tonic_std=0.5,
        target_shape="ramp",
        count_delay_ms=50,
        grace_ms=50,
        right_step=0.5,
        stages=(2, 4, 6, 8, 12),
        epochs=750,
        batch_size=15,
        train_dt_ms=10,
        cosine_decay=True,
        weight_decay=0.2,
        keep="last",
    ),
    "steady": Settings(
        n_neurons=12,
        tonic_std=0.5,
        target_shape="ramp",
        count_delay_ms=40,
        trial_ms=1200,
        min_left=0,
        right_step=0.5,
        pause_ms=600,
        speed_weight=40,
        stages=(4, 12, 12, 12),
        epochs=150,
        trials_per_epoch=1600,
        batch_size=16,
        train_dt_ms=10,
        learning_rate=4e-3,
        clip_norm=1,
        cosine_decay=True,
        keep="last",
    ),
    "adder": Settings(target_shape="answer", grace_ms=500, stages=(10,), keep="last"),
    "general": Settings().replace(**GENERAL),
}
RECIPES = {name: settings.stating(()) for name, settings in RECIPES.items()}  # a recipe's values are not the user's


def recipe(name: str, **changes: object) -> Settings:
    """The settings of a recipe, with any changes.

    >>> recipe("robust", seed=3).stages[-1]
    20
    """
    require_known("recipe", name, RECIPES)
    return RECIPES[name].replace(**changes)
