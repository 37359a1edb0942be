from tests.faults import soak


def test_every_load_runs_beside_the_others(tmp_path):
    done, quarters = soak.run(tmp_path, seconds=8)
    assert min(done.values()) > 1
    assert all(min(medians) > 0 for medians in quarters.values())


def test_a_leak_is_told_from_warming_up():
    quarters = {"warms up": [20, 50, 51, 50], "leaks": [50, 53, 56, 59]}
    assert soak.growing(quarters) == ["leaks"]
