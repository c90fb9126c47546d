import numpy as np
import pytest

import leaderlab as ll
from leaderlab.learners import as_learner


class Even(ll.Learner):
    def start(self, experts):
        return np.zeros(experts)

    def decide(self, state, experts):
        return np.full(experts, 1 / experts)

    def update(self, state, weights, gains, own_gain):
        state += gains


class Boastful(Even):
    def update(self, state, weights, gains, own_gain):
        return 1.0


class Forgetful(Even):
    def update(self, state, weights, gains, own_gain):
        state += 1
        return 1e300 if state[0] < 10 else np.nan


class Unnormalised(Even):
    def decide(self, state, experts):
        return np.ones(experts)


class Secretive(Even):
    calls = 0

    def decide(self, state, experts):
        self.calls += 1
        return np.eye(experts)[self.calls % experts]


class Soft(Even):
    def decide(self, state, experts):
        weights = np.exp(state - state.max())
        return weights / weights.sum()


class FalselyScaleFree(Soft):
    scale_free = True


class FalselyShiftFree(Even):
    shift_free = True

    def decide(self, state, experts):
        return (1 + np.abs(state)) / (1 + np.abs(state)).sum()


@pytest.mark.parametrize(
    ("learner", "promise"),
    [
        (Boastful, "passes its own regret bound"),
        (Forgetful, "bound at step 9, and no finite one"),
        (Unnormalised, "sum to 1"),
        (Secretive, "keep all that it remembers"),
        (FalselyScaleFree, "scale_free"),
        (FalselyShiftFree, "shift_free"),
    ],
)
def test_the_contract_names_the_broken_promise(learner, promise):
    with pytest.raises(ll.ContractError, match=promise):
        ll.check_learner(learner)


def test_an_honest_learner_passes_and_plays():
    ll.check_learner(Soft())
    weights = ll.play([[1, 0], [0, 0]], Soft()).weights
    assert weights.iloc[1, 0] == pytest.approx(np.e / (1 + np.e))


def test_the_example_learner_is_polynomial_weights_of_power_two(root, dated_prices):
    learner = as_learner(str(root / "strategies" / "regret_matching.py"))
    ll.check_learner(learner)
    own, built_in = (ll.backtest(dated_prices, learner=each, fees=0.001).summary() for each in (learner, "poly"))
    assert [own["gain"], own["regret_bound"]] == pytest.approx([built_in["gain"], built_in["regret_bound"]])


def test_a_learner_cannot_reach_later_steps_through_its_arrays():
    seen = []

    class Prying(Even):
        def update(self, state, weights, gains, own_gain):
            seen.extend([gains.base, weights.base])

    ll.play(np.eye(2), Prying())
    assert seen == [None] * 4


def test_an_error_names_the_learner_and_the_line(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(
        "import leaderlab as ll\n"
        "class Mine(ll.Learner):\n"
        "    def start(self, experts): return [0.0]\n"
        "    def decide(self, state, experts): return 1 / 0\n"
        "    def update(self, state, weights, gains, own_gain): pass\n"
    )
    with pytest.raises(ll.InputError, match=r"learner Mine failed at line 4 of .*mine\.py: ZeroDivisionError"):
        ll.play(np.eye(2), str(file))


def test_a_broken_bound_is_reported():
    assert ll.play([[0, 5.0]] * 3, Boastful()).summary()["bound_held"] is False


@pytest.mark.parametrize("later", [None, np.nan, np.inf])
def test_a_bound_that_ends_does_not_erase_its_breaches(later):
    class Quitter(Even):
        def update(self, state, weights, gains, own_gain):
            state += 1
            return 0.0 if state[0] < 3 else later

    assert ll.play([[0, 5.0]] * 4, Quitter()).summary()["bound_held"] is False


def test_a_state_does_not_load_into_other_settings(tmp_path):
    class Paced(Even):
        def __init__(self, eta):
            self.eta = eta

    ll.Online(Paced(0.1)).save(tmp_path / "state.json")
    assert ll.Online.load(tmp_path / "state.json", Paced(0.1)).summary()["learner"] == "Paced:eta=0.1"
    with pytest.raises(ll.InputError, match="does not fit Paced:eta=5"):
        ll.Online.load(tmp_path / "state.json", Paced(5))


def test_a_subclass_of_a_built_in_goes_by_its_own_name():
    class Mine(type(as_learner("poly"))):
        pass

    assert ll.play(np.eye(2), Mine(alpha=3)).summary()["learner"] == "Mine:alpha=3"
