import numpy as np
import pytest
from jax import vmap

from drsn_jax.signals.draws import choose, choose_variant, select_variant

DRAWS = np.float32((np.arange(600) + 0.5) / 600)


@pytest.mark.parametrize(("most", "counts"), [(np.inf, {2: 100, 5: 300, 9: 200}), (5, {2: 150, 5: 450}), (1, {2: 600})])
def test_values_are_chosen_by_their_odds_up_to_a_limit(most, counts):
    chosen = vmap(lambda draw: choose({2: 1, 5: 3, 9: 2}, draw, most))(DRAWS)
    assert dict(zip(*np.unique(chosen, return_counts=True), strict=True)) == counts


def test_variants_are_matched_by_name_not_by_order():
    chosen = vmap(lambda draw: select_variant(choose_variant({"a": 0.1, "b": 0.5}, draw), b=0, a=1))(DRAWS)
    assert chosen.sum() == 100
