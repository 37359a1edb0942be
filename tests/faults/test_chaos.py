import pytest

from tests.faults import chaos, checker


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    faults, history = chaos.run(tmp_path_factory.mktemp("chaos"), seconds=15, seed=1)
    assert set(faults) == set(chaos.FAULTS)
    return history


def violations(events):
    return set(+checker.check(events, chaos.CHANNELS))


def test_no_guarantee_is_broken(events):
    assert sum(event["kind"] == "popped" for event in events) > 200
    assert violations(events) == set()


@pytest.fixture
def victim(events):
    return next(e for e in events if e.get("group") == "single" and e["index"] == 5)


def test_the_checker_catches_a_planted_loss(events, victim):
    keys = ("channel", "group", "sequence")
    kept = [event for event in events if any(event.get(key) != victim[key] for key in keys)]
    assert violations(kept) == {"lost"}


@pytest.mark.parametrize(
    ("change", "violation"),
    [
        ({"redelivered": False}, "unflagged repeats"),
        ({"sound": False}, "corrupt"),
        ({"sequence": 10**9}, "queued twice"),
        ({"epoch": 9}, "in the wrong epoch"),
    ],
)
def test_the_checker_catches_a_planted_delivery(events, victim, change, violation):
    planted = {**victim, "time": float("inf"), "pid": 0, "redelivered": True, **change}
    assert violations([*events, planted]) == {violation}
