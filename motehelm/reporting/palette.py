"""The colours of all figures."""

# Okabe and Ito's palette, which most colour-blind readers can distinguish.
COLOURS = {
    "blue": "#0072b2",
    "orange": "#e69f00",
    "green": "#009e73",
    "red": "#d55e00",
    "purple": "#cc79a7",
    "sky": "#56b4e9",
    "yellow": "#f0e442",
    "grey": "#8a919c",
    "black": "#1f2630",
}

TEXT_COLOUR = "currentColor"
"""In a chart: black in a file, and the colour of the text on the page, which may be dark."""
