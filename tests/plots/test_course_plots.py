import pytest

from rnncount.plots.course import unrolled_graph


@pytest.mark.parametrize(
    ("options", "between_steps"),
    [({}, 3), ({"leak": True}, 6), ({"leak": True, "feedback": True}, 9), ({"leak": True, "window": 2}, 4)],
)
def test_the_unrolled_graph_has_an_arrow_for_each_path_into_the_next_step(options, between_steps):
    arrows = [text for text in unrolled_graph(**options).axes[0].texts if hasattr(text, "xyann")]
    assert sum(arrow.xy[0] == arrow.xyann[0] + 1 for arrow in arrows) == between_steps
