import pytest

from lensval.population.separate import separate_posteriors


def test_the_product_is_the_papers(paper_mock):
    """Section 5.4 has 66.6 +- 1.2."""
    product = separate_posteriors(paper_mock.catalogue, (20, 100))
    assert product["median"] == pytest.approx(66.6, abs=0.3)
    assert (product["upper"] - product["lower"]) / 2 == pytest.approx(1.2, abs=0.1)
