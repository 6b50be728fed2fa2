"""Fixtures for tests in several folders."""

import pytest

from ikrt.features import descriptor
from ikrt.runtime import _image, frames


@pytest.fixture(params=["portable", "fastest"])
def image_build(request, monkeypatch):
    """Runs a test on the plain C of the descriptor and the detector, and on its vector kernels."""
    if request.param == "portable":
        monkeypatch.setattr(frames, "image_code", _image)
        monkeypatch.setattr(descriptor, "image_code", _image)
