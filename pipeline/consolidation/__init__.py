"""The nightly job: the log becomes episodes, lessons and profiles."""
