"""How long a spread-spectrum receiver takes to find its PN code."""
