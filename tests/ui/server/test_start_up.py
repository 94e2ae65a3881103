"""The start-up banner, and validation of the options of `sidlab app`."""

import pytest
from streamlit import config, net_util
from streamlit.web import bootstrap

from sidlab.cli.app_command import serve_app
from sidlab.errors import SettingError
from sidlab.ui.server.routes import build_banner


def test_banner_explains_address_and_https():
    assert "--address" in " ".join(build_banner("127.0.0.1", 8501, False, True)[1])
    assert "no microphone" in " ".join(build_banner("0.0.0.0", 8501, False, True)[1])
    assert build_banner("::1", 80, True, False) == ("https://[::1]:80", ["sidlab is at https://[::1]:80"])


def test_streamlit_does_not_look_up_public_address(monkeypatch):
    calls, get_option = [], config.get_option
    options = {"server.address": "0.0.0.0", "server.headless": True}
    monkeypatch.setattr(config, "get_option", lambda name: options.get(name, get_option(name)))
    for name in "get_external_ip", "get_internal_ip":
        monkeypatch.setattr(net_util, name, lambda: calls.append(1))
    bootstrap._print_url(False)
    assert not calls
    options["logger.hideWelcomeMessage"] = False
    bootstrap._print_url(False)
    assert calls


def test_https_requires_valid_certificate_and_key(tmp_path):
    (path := tmp_path / "cert.pem").write_text("not a certificate")
    with pytest.raises(SettingError, match="both"):
        serve_app(cert=path)
    with pytest.raises(SettingError, match="PEM files"):
        serve_app(cert=path, key=path)
