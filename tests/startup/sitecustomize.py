"""Python imports this at the start of every subprocess of a test: see `tests/conftest.py`."""

import os

from short_training import install_import_hook

# pytest sets this variable during a test only. An xdist worker starts without it, and conftest.py must see
# the product's presets there.
if "PYTEST_CURRENT_TEST" in os.environ and not os.environ.get("SIDLAB_TEST_FULL_TRAINING"):
    install_import_hook()
