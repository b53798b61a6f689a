"""Charts. A panel is one Vega specification, which the page and the figure files both render."""
