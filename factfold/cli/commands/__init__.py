"""The commands and their options. Each imports its work only when it runs, so that `--help` stays quick."""
