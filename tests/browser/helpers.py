"""Selectors and page actions shared by the browser tests."""

from urllib.parse import urlencode

LOOPBACK_ALIAS = "classroom.test"  # Chromium resolves it to 127.0.0.1, but treats it as a remote host
ACCURACY_CHART = ".st-key-sweep-accuracy .sidlab-chart"
ZIP_UPLOAD_PATH = "corpus?corpus.from=Upload&corpus.upload=Zip"


def build_sweep_path(overrides=frozendict()):
    """Return the path of the Sweeps page with a small design, updated with the settings in `overrides`."""
    settings = {"protocol.n_groups": 2, "protocol.n_speakers": 4, "test.noise": "White"}
    settings |= {"test.duration_s": 1, "train.duration_s": 3, "test.snr_db.values": "-30, 20", **overrides}
    return "sweeps?" + urlencode({f"sweep.fig-8.{name}": value for name, value in settings.items()})


def upload_file(container, name, content):
    """Upload the bytes `content` as `name` to the first file input in `container`, a page or locator."""
    payload = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    container.locator("input[type=file]").first.set_input_files(payload)


def upload_gallery(page, gallery):
    page.locator(".st-key-heading").get_by_role("button", name="Open").click()
    upload_file(page.get_by_test_id("stPopoverBody"), "a.sidlab", gallery.to_bytes())


def download_file(page, button_name):
    """Click the first button named `button_name`, and return the path of the downloaded file."""
    with page.expect_download() as download:
        page.get_by_role("button", name=button_name).first.click()
    return download.value.path()


def drag_horizontally(locator, start_x, end_x, y):
    """Drag the mouse from `start_x` to `end_x` at `y`, in pixels from the top left of `locator`."""
    bounds, mouse = locator.bounding_box(), locator.page.mouse
    mouse.move(bounds["x"] + start_x, bounds["y"] + y)
    mouse.down()
    mouse.move(bounds["x"] + end_x, bounds["y"] + y, steps=5)
    mouse.up()


def get_centre(locator):
    """Return the viewport coordinates (x, y) of the centre of `locator`."""
    bounds = locator.bounding_box()
    return bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2
