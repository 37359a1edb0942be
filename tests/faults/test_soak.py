from tests.faults import soak


def test_every_load_runs_beside_the_others_in_a_small_heap(tmp_path):
    done, quarters = soak.run(tmp_path, 8, "--data_threads=1")
    assert min(done.values()) > 1
    assert all(min(medians) > 0 for medians in quarters.values())
    # With a malloc heap for each thread, it passes 85 MiB in this time.
    assert max(quarters["The daemon's heap and stacks, MiB"]) < 64


def test_a_leak_is_told_from_warming_up():
    quarters = {"warms up": [20, 50, 51, 50], "leaks": [50, 53, 56, 59]}
    assert soak.growing(quarters) == ["leaks"]
