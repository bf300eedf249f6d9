"""The frame itself, on made-up benches. Nothing here is timed."""

import json

import pytest

from tests import bench
from tests.bench.__main__ import main
from tests.bench._figures import percentile

BENCH = '"""Made up."""\nfrom tests.bench._figures import Figure\ndef run(stack):\n    yield {}\n'


@pytest.fixture(autouse=True)
def benches(tmp_path, monkeypatch):
    for name, figure in {
        "broken": "1 / 0",
        "quick": "Figure('delay', 4.0, 'ms', under=5)",
        "slow": "Figure('delay', 5.0, 'ms', under=5)",
        "sparse": "Figure('rate', 9, '/s', over=10)",
        "_helper": "Figure('never', 1, '')",
    }.items():
        (tmp_path / f"{name}.py").write_text(BENCH.format(figure))
    monkeypatch.setattr(bench, "__path__", [str(tmp_path)])


def test_a_module_is_a_bench_and_a_miss_or_a_failure_stops_no_other(tmp_path):
    assert main(["--json", str(tmp_path / "out.json")]) == 1
    report = json.loads((tmp_path / "out.json").read_text())
    assert list(report["benches"]) == ["broken", "quick", "slow", "sparse"]
    assert report["faults"] == ["broken failed", "slow missed a target: delay", "sparse missed a target: rate"]


def test_a_named_bench_runs_alone_and_shows_its_target(capsys):
    assert main(["quick"]) == 0
    assert "delay 4.00 ms met under 5 ms" in " ".join(capsys.readouterr().out.split())
    with pytest.raises(SystemExit):
        main(["nonesuch"])


def test_percentiles_are_by_nearest_rank():
    assert [percentile(range(200, 0, -1), percent) for percent in (0, 50, 99, 100)] == [1, 100, 198, 200]
