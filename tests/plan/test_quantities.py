import pytest

from broker.plan.quantities import same_quantity


@pytest.mark.parametrize(
    ("left", "right"),
    [(0.5, "500m"), ("1024Mi", "1Gi"), ("1e3", "1k"), ("1E", "1000P"), ("0.1m", "1m"), ("1.5Gi", "1536Mi"), (2, "2")],
)
def test_two_spellings_of_one_amount_are_the_same(left, right):
    assert same_quantity(left, right)


@pytest.mark.parametrize(
    ("left", "right"), [(0, 32769), ("4", "2"), ("1G", "1Gi"), ("1m", "2m"), ("a", "a"), (1, None)]
)
def test_other_values_are_not(left, right):
    assert not same_quantity(left, right)
