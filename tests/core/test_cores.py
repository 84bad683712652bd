import os

import pytest

from feedline._core import cores

V1 = {"cpu,cpuacct/job/cpu.cfs_quota_us": "600000\n", "cpu,cpuacct/job/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("allowed", "ranks", "membership", "files", "expected"),
    [
        (64, "", "", {}, 64),
        (64, "8", "", {}, 8),
        (8, "8", "", {}, 8),  # pinned by the launcher
        (32, "8", "", {}, 4),
        (64, "2(x3)", "", {}, 64),
        (64, "", "0::/a/b", {"a/b/cpu.max": "max 100000\n", "a/cpu.max": "250000 100000\n"}, 3),
        (64, "", "0::/elsewhere", {"cpu.max": "400000 100000\n"}, 4),  # in a container
        (64, "2", "4:memory:/job\n3:cpu,cpuacct:/job", V1, 3),
        (64, "", "3:cpu,cpuacct:/job", {**V1, "cpu,cpuacct/job/cpu.cfs_quota_us": "-1\n"}, 64),
        (64, "8", "0::/", {"cpu.max": "50000 100000\n"}, 1),
    ],
)
def test_affinity_quotas_and_ranks_count(monkeypatch, tmp_path, allowed, ranks, membership, files, expected):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cores, "_CGROUPS", tmp_path)
    monkeypatch.setattr(cores, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "cpu_count", lambda: 512)  # of the host, of which the container has 64
    monkeypatch.setattr(
        os, "sched_getaffinity", lambda process: range(64 if process else allowed), raising=False
    )
    monkeypatch.setenv("LOCAL_WORLD_SIZE", ranks)
    assert cores.usable_cores() == expected
