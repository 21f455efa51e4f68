"""R's number formatting and console layout, and tables that also render as HTML and LaTeX."""
