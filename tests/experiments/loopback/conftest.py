import pytest

from pnacq.hw.audio.model import Dropout


@pytest.fixture
def unrendered(monkeypatch):
    """Figures are built but not rendered, which is most of the time of a short run."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *args, **options: None)


@pytest.fixture
def two_dropouts(monkeypatch):
    """At fixed times, each just after a calibration, in place of those that --dropouts draws."""
    dropouts = [Dropout(4.9, 1024, False), Dropout(7.0, -1024, True)]
    monkeypatch.setattr("pnacq.experiments.card.cards.random_dropouts", lambda *args: dropouts)
