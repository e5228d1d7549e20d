import pytest


@pytest.fixture
def unrendered(monkeypatch):
    """Figures are built but not rendered, which is most of the time of a short run."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *args, **options: None)
