import mdp_rs
import numpy as np
import pytest


@pytest.fixture
def arrays():
    """P, R and a policy."""
    random = np.random.default_rng(0)
    return random.dirichlet(np.ones(7), (7, 3)), random.normal(size=(7, 3)), random.dirichlet(np.ones(3), 7)


@pytest.fixture(scope="session")
def log():
    return mdp_rs.generate("shop").simulate("uniform", episodes=4000, seed=1).to_pandas()


@pytest.fixture(scope="session")
def assert_same_model():
    def check(found, expected):
        assert list(found.table()) == list(expected.table())
        for name, column in expected.table().items():
            if column.dtype.kind == "f":
                np.testing.assert_allclose(found.table()[name], column, rtol=1e-12, atol=1e-12)
            else:
                assert found.table()[name].tolist() == column.tolist()
        assert repr(found.inspect()) == repr(expected.inspect())
        if expected.initial is not None:
            np.testing.assert_allclose(found.initial, expected.initial)

    return check
