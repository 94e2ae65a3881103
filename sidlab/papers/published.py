"""Accuracies stated in a paper's text, measured by its authors on their corpus."""

from typing import NamedTuple


class PublishedAccuracy(NamedTuple):
    """The published accuracy of `system` in percent, optionally at one `axis_value` or in one `fold`."""

    system: str
    percent: float
    error_percent: float | None = None
    axis_value: float | None = None
    fold: str | None = None

    @property
    def percent_text(self) -> str:
        """The accuracy and any error, formatted with the paper's precision."""
        return f"{self.percent:g}" + (f" ± {self.error_percent:g}" if self.error_percent else "")


class PublishedResults(NamedTuple):
    """The accuracies that a paper states for one table or figure.

    Attributes
    ----------
    source : str
        The paper's authors.
    corpus : str
        The name of the corpus on which they were measured.
    values : tuple of PublishedAccuracy
        Only the values stated in the text.
    axis : str or None
        The path of the swept setting, if any.
    """

    source: str
    corpus: str
    values: tuple[PublishedAccuracy, ...] = ()
    axis: str | None = None

    @property
    def label(self) -> str:
        return f"published, on {self.corpus}"

    def find_value(
        self, system: str, axis_value: object = None, fold: str | None = None
    ) -> PublishedAccuracy | None:
        """Return the accuracy of `system` at `axis_value` in `fold`, or None if the paper omits it."""
        key = system, axis_value, fold
        return next(
            (value for value in self.values if (value.system, value.axis_value, value.fold) == key), None
        )
