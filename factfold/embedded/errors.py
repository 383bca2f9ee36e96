"""The error that the embedded services raise."""


class ServiceError(Exception):
    """A service could not be installed, started or kept running. The message is meant for the user."""
