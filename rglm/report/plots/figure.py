"""A figure that a notebook shows once. This imports matplotlib, so import it only to draw."""

from typing import Any

import matplotlib
from matplotlib import figure, pyplot


class Figure(figure.Figure):
    """Jupyter shows a cell's value, and then every figure that pyplot still has open."""

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """Called as the value is shown. It adds no format, and so leaves those to matplotlib."""
        if "inline" in matplotlib.get_backend():
            pyplot.close(self)
        return {}
