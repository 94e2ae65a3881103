"""What a page shows in place of a system that needs a speaker model: the download button, or the error."""

import streamlit as st

from sidlab.embeddings.model_download import REMOTE_MODEL, download_model
from sidlab.embeddings.model_file import has_model, has_runtime
from sidlab.embeddings.model_validation import find_model_error
from sidlab.embeddings.speaker_model import require_models
from sidlab.errors import ModelError
from sidlab.recognition.presets import MODEL_PRESETS, list_systems
from sidlab.spec import Spec
from sidlab.ui.page_layout import escape_markdown
from sidlab.ui.server import jobs
from sidlab.ui.server.state import get_client
from sidlab.ui.widgets.job_progress import render_job_progress

_DOWNLOAD_JOB = "model-download"


def list_usable_systems() -> list[str]:
    """List the systems that can run. Unlike `list_systems`, it excludes those whose model is invalid."""
    return [name for name in list_systems() if name not in MODEL_PRESETS or not find_model_error()]


def check_models(*specs: Spec) -> bool:
    """Return whether the speaker models of `specs` are present, and render the remedy if they are not."""
    try:
        require_models(*specs)
    except ModelError as error:
        render_model_prompt(error)
        return False
    return True


def render_model_offer(error: ModelError) -> None:
    """Render the prompt beside a system that needs no model, if the user can download one or has set one."""
    if not get_client().is_guest and (has_runtime() or has_model()):
        render_model_prompt(error)


def render_model_prompt(error: ModelError) -> None:
    """Render the download button if there is no model, and otherwise `error`. Guests cannot download."""
    if get_client().is_guest:  # `error` may contain the host's paths
        st.info("`neural` and `fused` need a speaker model, which only the host can install.")
    elif has_model() or not has_runtime():
        st.warning(f"`neural` and `fused` cannot run: {escape_markdown(error)}.")
    else:
        with st.container(border=True):
            _render_download_controls()


def _render_download_controls() -> None:
    st.markdown("`neural` and `fused` need a pretrained speaker model.")
    job = jobs.get_job(_DOWNLOAD_JOB)
    if job and job.state == "done" and not has_model():  # the file was deleted afterwards
        job = None
    if job:
        render_job_progress(job, "Downloading")
    label = f"Download it, {REMOTE_MODEL.n_bytes / 1e6:.0f} MB"
    if not (job and job.is_active) and st.button(label, _DOWNLOAD_JOB, icon=":material/download:"):
        jobs.start_job(_DOWNLOAD_JOB, lambda job: download_model(job.report_progress))
        st.rerun()
    st.caption("CAM++ by 3D-Speaker, Apache-2.0. It is fetched once from Hugging Face, and runs locally.")
