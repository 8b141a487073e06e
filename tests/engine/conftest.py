import pytest


@pytest.fixture(params=["numpy"])
def backend(request, monkeypatch):
    monkeypatch.setenv("FRACPOOL_BACKEND", request.param)
