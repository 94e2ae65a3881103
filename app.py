"""The app's entry point: `streamlit run app.py`, or `sidlab app`."""

from pathlib import Path

import streamlit as st

from sidlab.ui import corpus_link, page_layout
from sidlab.ui.server import routes

PAGES_DIRECTORY = Path(__file__).resolve().parent / "pages"

# By section: each page's file stem, title and icon. The first page is the home page.
PAGES: dict[str, list[tuple[str, str, str]]] = {
    "": [
        ("explorer", "Explorer", "graphic_eq"),
        ("voice_lab", "Voice lab", "tune"),
        ("compare", "A against B", "compare"),
        ("live", "Live", "mic"),
        ("who", "Who is speaking?", "record_voice_over"),
        ("lessons", "Lessons", "school"),
    ],
    "Experiments": [
        ("corpus", "Corpus", "folder_open"),
        ("boxes", "Boxes", "grid_view"),
        ("sweeps", "Sweeps", "show_chart"),
        ("verification", "Verification", "verified_user"),
        ("codebooks", "Codebooks", "scatter_plot"),
    ],
}


def main() -> None:
    page_layout.run_app(
        {
            section: [
                st.Page(PAGES_DIRECTORY / f"{name}.py", title=title, icon=f":material/{icon}:")
                for name, title, icon in pages
            ]
            for section, pages in PAGES.items()
        },
        corpus_link.sync_link,
    )


# st.App allows custom routes, and makes deep links work on a newly started server.
app = st.App(
    main,
    routes=routes.ROUTES,
    middleware=routes.MIDDLEWARE,
    lifespan=routes.run_lifespan,
    on_script_error=page_layout.handle_script_error,
)
