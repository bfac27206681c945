import pytest

from peers.imports import import_peer


def test_a_missing_peer_exits_with_an_installation_hint():
    with pytest.raises(SystemExit, match=r"^missing_peer is not installed; see docs/benchmarks\.md$"):
        import_peer("missing_peer.als")
