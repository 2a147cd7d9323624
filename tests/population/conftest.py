from dataclasses import replace

import pytest

from lensval.population.recipe import Survey
from lensval.population.simulate import simulate


@pytest.fixture(scope="session")
def paper_mock():
    return simulate(Survey(), seed=0)


@pytest.fixture
def altered(paper_mock):
    """The paper's catalogue, with other values for lens 7."""

    def alter(**values):
        columns = {name: getattr(paper_mock.catalogue, name).copy() for name in values}
        for name, value in values.items():
            columns[name][7] = value
        return replace(paper_mock.catalogue, **columns)

    return alter
