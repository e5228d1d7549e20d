"""The mathematics of visits and searches, which the families that can be calculated share."""


class NotCalculable(Exception):
    """The message says what stands in the way."""
