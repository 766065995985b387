import oddlight
from oddlight.api import demo


def test_the_demo_says_it_is_simulated_and_what_it_found(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(demo, "OBJECTS", 500)
    result = cli("demo")
    run = oddlight.open_run("oddlight-demo")
    planted = run.scores.filter(run.scores["object_id"].is_in(list(run.info["planted"])))
    assert result.code == 0
    assert "simulated" in result.out
    assert "simulated" in run.report_path.read_text().lower()
    assert f"Found {planted['flagged'].sum()} of the {demo.PLANTED} planted" in result.out
    assert all(name in result.out for name in run.info["planted"])
    assert planted["rank"].median() < 50
